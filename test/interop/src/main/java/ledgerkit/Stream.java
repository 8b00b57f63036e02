package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.incubator.codec.quic.QuicChannel;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * One stream: what upstream sends unasked, its answers, and its sync. Whatever would make upstream
 * score a peer or hang up is printed after "charge:".
 */
final class Stream extends ByteToMessageDecoder {
  enum Role {
    LISTENER,
    DIALLER,
    SECOND
  }

  static final int HELLO = 250;
  static final int PING = 500;
  static final int PEERS = 1010;
  static final int SPORK = 2020;
  static final int TRANSACTION = 4000;
  static final int CONSENSUS = 4010;
  static final int HEARTBEAT = 4020;
  static final int STATUS = 4030;
  static final int REQUEST = 4040;
  static final int BATCH = 4050;

  private static final int MAGIC = 0xbabe;
  private static final int SPORK_SIZE = 10_000_000;
  private static final int JOIN_CHAIN = 5000;

  private final Chain chain;
  private final Limits limits;
  private final Role role;
  private ChannelHandlerContext context;
  private boolean hasLedger;
  private long claimed;
  private long awaited;
  private int transactions;

  Stream(Chain chain, Limits limits, Role role) {
    this.chain = chain;
    this.limits = limits;
    this.role = role;
  }

  private void send(int type, ByteBuf body) {
    ByteBuf header = Unpooled.buffer().writeShort(MAGIC).writeShort(type);

    context.writeAndFlush(Unpooled.wrappedBuffer(header.writeInt(body.readableBytes()), body));
  }

  private void ping(long token, boolean isAnswer) {
    send(PING, Unpooled.buffer().writeLong(token).writeBoolean(isAnswer).writeZero(7));
  }

  private static void charge(String cause) {
    System.out.println("charge: " + cause);
  }

  @Override
  public void channelActive(ChannelHandlerContext opened) {
    String protocol = ((QuicChannel) opened.channel().parent()).sslEngine().getApplicationProtocol();

    context = opened;
    hasLedger = protocol.startsWith("hedgehog-ledger/");
    if (role == Role.SECOND) {
      send(JOIN_CHAIN, Unpooled.buffer().writeZero(100));
      ping(System.nanoTime(), false);
      return;
    }
    System.out.println("protocol: " + protocol);
    if (role == Role.DIALLER) {
      send(HELLO, Unpooled.buffer().writeShort(1).writeZero(14));
    }
    ping(System.nanoTime(), false);
    send(SPORK, Unpooled.buffer().writeShort(1000).writeZero(SPORK_SIZE - 2));
    if (hasLedger) {
      send(STATUS, chain.status());
    }
  }

  @Override
  protected void decode(ChannelHandlerContext unused, ByteBuf in, List<Object> out) {
    if (in.readableBytes() < 8) {
      return;
    }
    int type = in.getUnsignedShort(in.readerIndex() + 2);
    int size = in.getInt(in.readerIndex() + 4);

    if (in.getUnsignedShort(in.readerIndex()) != MAGIC || !Limits.allowsSize(type, size)) {
      charge("a frame of type " + type + " and size " + size);
      in.clear();
      context.close();
    } else if (in.readableBytes() >= 8 + size) {
      take(type, in.skipBytes(8).readSlice(size));
    }
  }

  private void take(int type, ByteBuf body) {
    if (!limits.takeToken(type)) {
      charge("an empty bucket for type " + type);
    } else if (type >= TRANSACTION && !hasLedger || type == HELLO && role != Role.LISTENER) {
      charge("type " + type + " does not belong on this stream");
    } else if (type == PING && body.getBoolean(8)) {
      System.out.println("ping answered: " + role);
    } else if (type == PING) {
      ping(body.readLong(), true);
    } else if (type == REQUEST) {
      send(BATCH, chain.answer(body));
    } else if (type == STATUS) {
      takeStatus(body);
    } else if (type == BATCH && body.getLong(0) == awaited) {
      takeBatch(body);
    } else if (type == TRANSACTION && ++transactions % 100 == 0) {
      System.out.println("transactions: " + transactions);
    }
  }

  private void takeStatus(ByteBuf status) {
    if (!status.readSlice(64).equals(Unpooled.wrappedBuffer(chain.id()))) {
      charge("a status of another chain");
      return;
    }
    claimed = status.readLong();
    System.out.println("status: " + claimed);
    if (awaited == 0) {
      ask();
    }
  }

  private void ask() {
    awaited = claimed > chain.height() ? chain.height() + 1 : 0;
    if (awaited != 0) {
      send(REQUEST, Unpooled.buffer().writeLong(awaited).writeLong(awaited).writeInt(16));
    }
  }

  private void takeBatch(ByteBuf batch) {
    if (!chain.take(batch)) {
      charge("an empty or wrong batch");
      return;
    }
    System.out.println("synced: " + chain.height());
    context.executor().schedule(this::ask, 250, TimeUnit.MILLISECONDS);
  }
}
