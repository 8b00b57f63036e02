package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** The types of frames, the sizes of those that we may send, and the transport's bodies. */
final class Frames {
  static final int MAGIC = 0xbabe;
  static final int HEADER_SIZE = 8;

  static final int HELLO = 250;
  static final int PING = 500;
  static final int PEERS = 1010;
  static final int SPORK = 2020;
  static final int GRIDNODE = 2030;
  static final int TRANSACTION = 4000;
  static final int CONSENSUS = 4010;
  static final int HEARTBEAT = 4020;
  static final int STATUS = 4030;
  static final int REQUEST = 4040;
  static final int BATCH = 4050;
  static final int JOIN_CHAIN = 5000;

  private static final Map<Integer, int[]> SIZES =
      Map.of(
          HELLO, new int[] {16, 16},
          PING, new int[] {16, 16},
          PEERS, new int[] {8, 2_391_999},
          TRANSACTION, new int[] {4, 167},
          CONSENSUS, new int[] {4, 528_445},
          HEARTBEAT, new int[] {176, 176},
          STATUS, new int[] {136, 136},
          REQUEST, new int[] {20, 20},
          BATCH, new int[] {12, 8_454_156});

  private Frames() {}

  static boolean allowsSize(int type, int size) {
    int[] range = SIZES.get(type);

    return range != null && size >= range[0] && size <= range[1];
  }

  static ByteBuf frame(int type, ByteBuf body) {
    ByteBuf header = Unpooled.buffer().writeShort(MAGIC).writeShort(type);

    return Unpooled.wrappedBuffer(header.writeInt(body.readableBytes()), body);
  }

  static ByteBuf hello() {
    return Unpooled.buffer().writeShort(Peer.port()).writeZero(14);
  }

  static ByteBuf ping(long token, boolean isAnswer) {
    return Unpooled.buffer().writeLong(token).writeBoolean(isAnswer).writeZero(7);
  }

  static ByteBuf spork() {
    return Unpooled.wrappedBuffer(new byte[10_000_000]).setShort(0, 1000);
  }

  static ByteBuf gridnode() {
    ByteBuf body = Unpooled.buffer().writeByte(1).writeLong(System.currentTimeMillis());

    for (String field : new String[] {"0".repeat(262), "localhost", "0".repeat(139)}) {
      body.writeShort(field.length()).writeCharSequence(field, StandardCharsets.US_ASCII);
    }
    return body;
  }

  /** A table that holds this peer alone, so that nobody is led to dial anything else. */
  static ByteBuf peers() {
    String ip = System.getProperty("ip").replace("::1", "0:0:0:0:0:0:0:1%0");
    ByteBuf body = Unpooled.buffer().writeShort(1).writeZero(6);

    body.writeShort(Peer.port()).writeZero(6).writeCharSequence(ip, StandardCharsets.US_ASCII);
    return body.writeByte(0);
  }
}
