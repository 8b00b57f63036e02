package ledgerkit;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.incubator.codec.quic.QuicChannel;
import java.util.concurrent.TimeUnit;

/** One connection, which must not stay without an open stream. */
final class Connection extends ChannelInboundHandlerAdapter {
  /** The port, or 0 if the connection is incoming. */
  int dialled;

  /** Whether it sent more than pings. A probe does not, nor does a node that asks for a status. */
  boolean hasSpoken;

  private QuicChannel channel;
  private int streams;

  static Connection of(Channel stream) {
    return stream.parent().pipeline().get(Connection.class);
  }

  String protocol() {
    return channel.sslEngine().getApplicationProtocol();
  }

  void hangUp(String cause) {
    Peer.charge(cause);
    channel.close(false, 0, Unpooled.EMPTY_BUFFER);
  }

  void add(Channel stream) {
    streams++;
    stream.closeFuture().addListener(closed -> expectStream(--streams));
  }

  private void expectStream(int open) {
    Runnable check =
        () -> {
          if (streams == 0 && channel.isActive()) {
            hangUp("a connection without a stream");
          }
        };

    if (open == 0) {
      channel.eventLoop().schedule(check, Peer.period(20), TimeUnit.MILLISECONDS);
    }
  }

  @Override
  public void handlerAdded(ChannelHandlerContext context) {
    channel = (QuicChannel) context.channel();
  }

  @Override
  public void channelActive(ChannelHandlerContext context) {
    expectStream(streams);
  }

  @Override
  public void channelInactive(ChannelHandlerContext context) {
    System.out.println(dialled != 0 || hasSpoken ? "closed" : "a visitor left");
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    System.out.println("connection: " + cause);
  }
}
