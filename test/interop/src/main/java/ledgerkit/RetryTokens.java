package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.incubator.codec.quic.QuicTokenHandler;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * Demands a Retry of every connection, with tokens of upstream's sizes: 17 bytes for IPv4 or 33 for
 * IPv6, then the first connection id, and 50 in all at most. One is good for one address and one
 * run.
 */
final class RetryTokens implements QuicTokenHandler {
  private final long run = System.nanoTime();

  private byte[] prefix(InetSocketAddress address) {
    byte[] ip = address.getAddress().getAddress();

    return ByteBuffer.allocate(ip.length == 4 ? 17 : 33).put(ip).putLong(run).array();
  }

  @Override
  public boolean writeToken(ByteBuf out, ByteBuf connectionId, InetSocketAddress address) {
    System.out.println("retry");
    out.writeBytes(prefix(address)).writeBytes(connectionId.duplicate());
    return true;
  }

  @Override
  public int validateToken(ByteBuf token, InetSocketAddress address) {
    byte[] prefix = prefix(address);
    boolean isOurs =
        token.readableBytes() > prefix.length
            && Arrays.equals(
                prefix, ByteBufUtil.getBytes(token, token.readerIndex(), prefix.length));

    return isOurs ? prefix.length : -1;
  }

  @Override
  public int maxTokenLength() {
    return 50;
  }
}
