package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.incubator.codec.quic.QuicStreamChannel;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** One stream: its frames, what upstream sends on it unasked, and what makes it hang up. */
final class Stream extends ByteToMessageDecoder {
  enum Role {
    LISTENER,
    DIALLER,
    SECOND
  }

  /** Written in pieces, so that the peer's reading can be measured. */
  private static final int PIECE_SIZE = 16 << 10;

  final Role role;

  private final Ledger ledger;
  private final Stalls stalls = new Stalls();
  private ChannelHandlerContext context;
  private Connection connection;
  private boolean hasLedger;
  private boolean isAnnounced;
  private String id;

  Stream(Ledger ledger, Role role) {
    this.ledger = ledger;
    this.role = role;
  }

  /** On loopback a peer id is the port dialled or named in a hello. A tool has one of its own. */
  String id() {
    return id;
  }

  boolean isWritable() {
    return context.channel().isWritable();
  }

  ChannelFuture send(int type, ByteBuf body) {
    return write(Frames.frame(type, body));
  }

  private ChannelFuture write(ByteBuf bytes) {
    ChannelFuture last;

    stalls.queued(bytes.readableBytes());
    do {
      int size = Math.min(bytes.readableBytes(), PIECE_SIZE);

      last = context.write(bytes.readRetainedSlice(size)).addListener(done -> stalls.written(size));
    } while (bytes.isReadable());
    bytes.release();
    context.flush();
    return last;
  }

  void after(long millis, Runnable job) {
    context.executor().schedule(job, millis, TimeUnit.MILLISECONDS);
  }

  private void every(long seconds, Runnable job) {
    long millis = Peer.period(seconds);
    Future<?> timer =
        context.executor().scheduleWithFixedDelay(job, millis, millis, TimeUnit.MILLISECONDS);

    context.channel().closeFuture().addListener(closed -> timer.cancel(false));
    context.channel().parent().closeFuture().addListener(closed -> timer.cancel(false));
  }

  @Override
  public void channelActive(ChannelHandlerContext opened) {
    context = opened;
    connection = Connection.of(opened.channel());
    connection.add(opened.channel());
    hasLedger = role != Role.SECOND && connection.protocol().startsWith("hedgehog-ledger/");
    id = role == Role.DIALLER ? "" + connection.dialled : opened.channel().parent().id().toString();
    if (role == Role.SECOND) {
      send(Frames.JOIN_CHAIN, Unpooled.buffer().writeZero(100));
      ping();
      return;
    }
    System.out.println("protocol: " + connection.protocol());
    if (role == Role.DIALLER) {
      send(Frames.HELLO, Frames.hello());
    }
    ping();
    send(Frames.SPORK, Frames.spork());
    every(20, this::watch);
    every(180, this::publish);
    if (role == Role.DIALLER) {
      announce();
    }
  }

  /** A listener waits for the first frame, since that may name the peer. */
  private void announce() {
    if (hasLedger && !isAnnounced) {
      ledger.greet(this);
    }
    isAnnounced = true;
  }

  @Override
  public void channelInactive(ChannelHandlerContext unused) throws Exception {
    ledger.forget(this);
    super.channelInactive(context);
  }

  private void ping() {
    send(Frames.PING, Frames.ping(System.nanoTime(), false));
  }

  private void watch() {
    String stall = stalls.check();

    if (stall == null) {
      ping();
    } else {
      connection.hangUp(stall);
    }
  }

  private void publish() {
    if (Boolean.getBoolean("cut")) {
      write(Frames.frame(Frames.SPORK, Frames.spork()).slice(0, 1000))
          .addListener(written -> ((QuicStreamChannel) context.channel()).shutdownOutput());
      return;
    }
    send(Frames.SPORK, Frames.spork());
    send(Frames.PEERS, Frames.peers());
    send(Frames.GRIDNODE, Frames.gridnode()).addListener(sent -> System.out.println("published"));
  }

  @Override
  public void channelRead(ChannelHandlerContext unused, Object bytes) throws Exception {
    stalls.heard();
    super.channelRead(context, bytes);
  }

  @Override
  protected void decode(ChannelHandlerContext unused, ByteBuf in, List<Object> out) {
    if (in.readableBytes() < Frames.HEADER_SIZE) {
      return;
    }
    int type = in.getUnsignedShort(in.readerIndex() + 2);
    int size = in.getInt(in.readerIndex() + 4);

    try {
      Reader.require(in.getUnsignedShort(in.readerIndex()) == Frames.MAGIC, "the magic");
      Reader.require(Frames.allowsSize(type, size), "the type or size");
      stalls.frameIsUnfinished(size);
      if (in.readableBytes() >= Frames.HEADER_SIZE + size) {
        stalls.frameIsWhole();
        take(type, Unpooled.copiedBuffer(in.skipBytes(Frames.HEADER_SIZE).readSlice(size)));
      }
    } catch (IllegalArgumentException | IndexOutOfBoundsException fault) {
      Peer.charge("a frame of type " + type + " and size " + size + ": " + fault.getMessage());
      in.skipBytes(in.readableBytes());
      context.close();
    }
  }

  private void take(int type, ByteBuf body) {
    if (type == Frames.HELLO) {
      Reader.require(role == Role.LISTENER && !isAnnounced, "its place");
      Reader.require(body.getUnsignedShort(0) != 0, "the port");
      id = "" + body.getUnsignedShort(0);
    }
    connection.hasSpoken |= type != Frames.PING;
    announce();
    if (type == Frames.PING && body.getBoolean(8)) {
      System.out.println("ping answered: " + role);
    } else if (type == Frames.PING) {
      send(Frames.PING, Frames.ping(body.readLong(), true));
    } else if (type >= Frames.TRANSACTION) {
      Reader.require(hasLedger, "the protocol");
      ledger.take(this, type, body);
    }
  }
}
