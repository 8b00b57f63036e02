package ledgerkit;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.netty.handler.ssl.util.SelfSignedCertificate;
import io.netty.incubator.codec.quic.QuicChannel;
import io.netty.incubator.codec.quic.QuicClientCodecBuilder;
import io.netty.incubator.codec.quic.QuicCodecBuilder;
import io.netty.incubator.codec.quic.QuicServerCodecBuilder;
import io.netty.incubator.codec.quic.QuicSslContextBuilder;
import io.netty.incubator.codec.quic.QuicStreamChannel;
import io.netty.incubator.codec.quic.QuicStreamType;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/**
 * A peer on the QUIC library that upstream uses, with its settings. It prints a line for each thing
 * that happens, and runs until it is killed or, as dialler, until the connection ends.
 *
 * <p>Arguments: listen|dial, a loopback address, a port, protocol names with commas between them,
 * the chain as frames, and how many of its blocks to hold at the start.
 */
public final class Peer {
  private static final int WINDOW = 16 << 20;
  private static final int HANDSHAKE_MILLIS = 2000;

  private Peer() {}

  public static void main(String[] arguments) throws Exception {
    var address =
        new InetSocketAddress(InetAddress.getByName(arguments[1]), Integer.parseInt(arguments[2]));
    String[] protocols = arguments[3].split(",");
    var chain = new Chain(Path.of(arguments[4]), Integer.parseInt(arguments[5]));

    if (!address.getAddress().isLoopbackAddress()) {
      throw new IllegalArgumentException("only loopback addresses are allowed");
    }
    if (arguments[0].equals("listen")) {
      listen(address, protocols, chain);
      return;
    }
    try {
      dial(address, protocols, chain);
    } catch (Exception failure) {
      System.out.println("failed: " + failure);
    }
    System.exit(0);
  }

  private static <B extends QuicCodecBuilder<B>> B configured(B builder) {
    return builder
        .maxIdleTimeout(15, TimeUnit.MINUTES)
        .initialMaxData(WINDOW)
        .initialMaxStreamDataBidirectionalLocal(WINDOW)
        .initialMaxStreamDataBidirectionalRemote(WINDOW)
        .initialMaxStreamsBidirectional(16);
  }

  private static Channel bind(ChannelHandler codec, InetSocketAddress address)
      throws InterruptedException {
    return new Bootstrap()
        .group(new NioEventLoopGroup(1))
        .channel(NioDatagramChannel.class)
        .handler(codec)
        .bind(address)
        .sync()
        .channel();
  }

  private static ChannelHandler speaking(Chain chain, Limits limits, Stream.Role role) {
    return new ChannelInitializer<QuicStreamChannel>() {
      @Override
      protected void initChannel(QuicStreamChannel stream) {
        stream.pipeline().addLast(new Stream(chain, limits, role));
      }
    };
  }

  private static void listen(InetSocketAddress address, String[] protocols, Chain chain)
      throws Exception {
    var certificate = new SelfSignedCertificate();
    ChannelHandler codec =
        configured(new QuicServerCodecBuilder())
            .sslContext(
                QuicSslContextBuilder.forServer(certificate.key(), null, certificate.cert())
                    .applicationProtocols(protocols)
                    .build())
            .tokenHandler(new RetryTokens())
            .handler(new Connections())
            .streamHandler(speaking(chain, new Limits(), Stream.Role.LISTENER))
            .build();
    var bound = (InetSocketAddress) bind(codec, address).localAddress();

    System.out.println("ready: " + bound.getPort());
  }

  private static void dial(InetSocketAddress address, String[] protocols, Chain chain)
      throws Exception {
    ChannelHandler codec =
        configured(new QuicClientCodecBuilder())
            .sslContext(
                QuicSslContextBuilder.forClient()
                    .trustManager(InsecureTrustManagerFactory.INSTANCE)
                    .applicationProtocols(protocols)
                    .build())
            .build();
    QuicChannel connection =
        QuicChannel.newBootstrap(bind(codec, new InetSocketAddress(address.getAddress(), 0)))
            .handler(new Connections())
            .remoteAddress(address)
            .connect()
            .get(HANDSHAKE_MILLIS, TimeUnit.MILLISECONDS);
    var limits = new Limits();

    for (var role : new Stream.Role[] {Stream.Role.DIALLER, Stream.Role.SECOND}) {
      connection.createStream(QuicStreamType.BIDIRECTIONAL, speaking(chain, limits, role)).sync();
    }
    connection.closeFuture().sync();
  }

  @ChannelHandler.Sharable
  private static final class Connections extends ChannelInboundHandlerAdapter {
    @Override
    public void channelInactive(ChannelHandlerContext context) {
      System.out.println("closed");
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      System.out.println("connection: " + cause);
    }
  }
}
