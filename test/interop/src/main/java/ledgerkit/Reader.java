package ledgerkit;

import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;

/**
 * Takes the ledger's objects off the front of a buffer. What is malformed throws an
 * IllegalArgumentException or an IndexOutOfBoundsException.
 */
final class Reader {
  static final int KEY_SIZE = 32;
  static final int HASH_SIZE = 64;
  static final int SIGNATURE_SIZE = 64;
  static final int BALLOT_SIZE = 173;

  private static final int HEADER_SIZE = 308;
  private static final int MOST_ENTRIES = 1000;

  record Block(ByteBuf bytes, long height, ByteBuf parent, ByteBuf hash, ByteBuf certificate) {}

  private Reader() {}

  static void require(boolean holds, String subject) {
    if (!holds) {
      throw new IllegalArgumentException(subject + " is wrong");
    }
  }

  static void end(ByteBuf in) {
    require(!in.isReadable(), "the length");
  }

  /** An inner length, which must be all that is left. */
  static void length(ByteBuf in) {
    require(in.readInt() == in.readableBytes(), "the inner length");
  }

  static int count(ByteBuf in, int most) {
    int count = in.readUnsignedShort();

    require(count <= most, "a count");
    return count;
  }

  private static int addressSize(byte type) {
    require(type == 1 || type == 2, "an address");
    return type == 1 ? 33 : 21;
  }

  static ByteBuf transaction(ByteBuf in) {
    int start = in.readerIndex();

    return in.readSlice(
        switch (in.getByte(start)) {
          case 1 -> 41 + addressSize(in.getByte(start + 1));
          case 2 -> 138;
          case 3 -> in.getByte(start + 1) == 4 ? 163 : 131;
          case 4 -> 121 + addressSize(in.getByte(start + 1 + KEY_SIZE));
          default -> throw new IllegalArgumentException("a transaction's kind is wrong");
        });
  }

  private static ByteBuf certificate(ByteBuf in) {
    int start = in.readerIndex();

    require(in.readInt() >= 0, "a certificate's view");
    in.skipBytes(count(in, MOST_ENTRIES) * (KEY_SIZE + SIGNATURE_SIZE));
    return in.slice(start, in.readerIndex() - start);
  }

  static Block sizedBlock(ByteBuf outer) {
    ByteBuf bytes = outer.readSlice(outer.readInt());
    ByteBuf in = bytes.slice();
    ByteBuf header = in.readSlice(HEADER_SIZE);
    ByteBuf certificate = certificate(in);

    require(Signatures.hash(certificate(in)).equals(header.slice(212, HASH_SIZE)), "a last commit");
    for (int left = count(in, MOST_ENTRIES); left > 0; left--) {
      transaction(in);
    }
    end(in);
    ByteBuf parent = header.slice(12, HASH_SIZE);

    return new Block(bytes, header.getLong(0), parent, Signatures.hash(header), certificate);
  }

  /** The whole body of a batch frame. */
  static List<Block> batch(ByteBuf in) {
    var blocks = new ArrayList<Block>();

    length(in.skipBytes(8));
    for (int left = count(in, 16); left > 0; left--) {
      blocks.add(sizedBlock(in));
    }
    end(in);
    return blocks;
  }
}
