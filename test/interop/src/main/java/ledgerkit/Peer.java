package ledgerkit;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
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
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * An observer on the QUIC library that upstream uses, with its settings. It listens, dials, and
 * prints a line for each thing that happens until it is killed. Whatever would make upstream score
 * a peer, doubt it or hang up is printed after "charge:".
 *
 * <p>System properties, with commas inside a list: `ip`, a loopback address; `port`; `protocols`;
 * `chain`, the chain id; `validators`, the founders' keys; and optionally `dial`, ports; `blocks`,
 * a file of the chain's frames; `height`, how many of those to hold at the start; `haste`, which
 * divides the transport's periods; `cut`, which ends each main stream inside its second spork.
 */
public final class Peer {
  private static final int WINDOW = 16 << 20;
  private static final int HANDSHAKE_MILLIS = 2000;

  /** One thread runs everything, so nothing needs a lock. */
  private final EventLoopGroup loop = new NioEventLoopGroup(1);

  private final InetAddress ip = InetAddress.getByName(System.getProperty("ip"));
  private final String[] protocols = list("protocols");
  private final Ledger ledger;

  private Peer() throws IOException {
    var signatures = new Signatures(System.getProperty("chain"), list("validators"));
    Path blocks = Path.of(System.getProperty("blocks", "/dev/null"));

    if (!ip.isLoopbackAddress()) {
      throw new IllegalArgumentException("only loopback addresses are allowed");
    }
    ledger = new Ledger(new Chain(signatures, blocks, Integer.getInteger("height", 0)), signatures);
    loop.scheduleAtFixedRate(ledger::tick, 1, 1, TimeUnit.SECONDS);
  }

  public static void main(String[] arguments) throws Exception {
    var peer = new Peer();

    peer.listen();
    System.out.println("ready: " + port());
    for (String port : list("dial")) {
      try {
        peer.dial(Integer.parseInt(port));
      } catch (Exception failure) {
        System.out.println("failed: " + failure);
      }
    }
  }

  static int port() {
    return Integer.getInteger("port");
  }

  /** One of the transport's periods, in milliseconds. */
  static long period(long seconds) {
    return 1000 * seconds / Integer.getInteger("haste", 1);
  }

  static void charge(String cause) {
    System.out.println("charge: " + cause);
  }

  private static String[] list(String property) {
    String value = System.getProperty(property);

    return value == null ? new String[0] : value.split(",");
  }

  private static <B extends QuicCodecBuilder<B>> B configured(B builder) {
    return builder
        .version(1)
        .maxIdleTimeout(15, TimeUnit.MINUTES)
        .initialMaxData(WINDOW)
        .initialMaxStreamDataBidirectionalLocal(WINDOW)
        .initialMaxStreamDataBidirectionalRemote(WINDOW)
        .initialMaxStreamsBidirectional(16)
        .initialMaxStreamsUnidirectional(0);
  }

  private Channel bind(ChannelHandler codec, int port) throws InterruptedException {
    return new Bootstrap()
        .group(loop)
        .channel(NioDatagramChannel.class)
        .handler(codec)
        .bind(ip, port)
        .sync()
        .channel();
  }

  private static ChannelHandler each(Consumer<Channel> prepare) {
    return new ChannelInitializer<Channel>() {
      @Override
      protected void initChannel(Channel channel) {
        prepare.accept(channel);
      }
    };
  }

  private ChannelHandler speaking(Stream.Role role) {
    return each(stream -> stream.pipeline().addLast(new Stream(ledger, role)));
  }

  /** We open stream 0 as dialler, and no other in either role. */
  private void accept(Channel stream) {
    long id = ((QuicStreamChannel) stream).streamId();

    if (id == 0) {
      stream.pipeline().addLast(new Stream(ledger, Stream.Role.LISTENER));
    } else {
      charge("stream " + id + " was opened");
      stream.close();
    }
  }

  private void listen() throws Exception {
    var certificate = new SelfSignedCertificate("localhost", "RSA", 2048);
    ChannelHandler codec =
        configured(new QuicServerCodecBuilder())
            .sslContext(
                QuicSslContextBuilder.forServer(certificate.key(), null, certificate.cert())
                    .applicationProtocols(protocols)
                    .build())
            .tokenHandler(new RetryTokens())
            .handler(each(connection -> connection.pipeline().addLast(new Connection())))
            .streamHandler(each(this::accept))
            .build();

    certificate.delete();
    bind(codec, port());
  }

  private void dial(int port) throws Exception {
    ChannelHandler codec =
        configured(new QuicClientCodecBuilder())
            .sslContext(
                QuicSslContextBuilder.forClient()
                    .trustManager(InsecureTrustManagerFactory.INSTANCE)
                    .applicationProtocols(protocols)
                    .build())
            .build();
    QuicChannel connection =
        QuicChannel.newBootstrap(bind(codec, 0))
            .handler(new Connection())
            .streamHandler(each(this::accept))
            .remoteAddress(new InetSocketAddress(ip, port))
            .connect()
            .get(HANDSHAKE_MILLIS, TimeUnit.MILLISECONDS);
    boolean hasProxy =
        connection.sslEngine().getApplicationProtocol().matches("hedgehog-(ledger|proxy)/.*");

    connection.pipeline().get(Connection.class).dialled = port;
    connection.createStream(QuicStreamType.BIDIRECTIONAL, speaking(Stream.Role.DIALLER)).sync();
    if (hasProxy) {
      connection.createStream(QuicStreamType.BIDIRECTIONAL, speaking(Stream.Role.SECOND)).sync();
    }
  }
}
