package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A known chain, of which the peer holds the start. It takes only the known blocks. */
final class Chain {
  private static final int HEADER_SIZE = 308;
  private static final int PARENT_OFFSET = 12;

  private final List<byte[]> blocks = new ArrayList<>();
  private int height;

  Chain(Path frames, int height) throws IOException {
    ByteBuf rest = Unpooled.wrappedBuffer(Files.readAllBytes(frames));

    while (rest.isReadable()) {
      blocks.addAll(blocksOf(rest.readSlice(rest.skipBytes(4).readInt())));
    }
    this.height = height;
  }

  private static List<byte[]> blocksOf(ByteBuf batch) {
    var found = new ArrayList<byte[]>();

    for (int count = batch.skipBytes(12).readUnsignedShort(); count > 0; count--) {
      found.add(ByteBufUtil.getBytes(batch.readSlice(batch.readInt())));
    }
    return found;
  }

  int height() {
    return height;
  }

  byte[] id() {
    return Arrays.copyOfRange(blocks.get(0), PARENT_OFFSET, PARENT_OFFSET + 64);
  }

  ByteBuf status() {
    try {
      byte[] tip =
          height == 0
              ? id()
              : MessageDigest.getInstance("SHA-512")
                  .digest(Arrays.copyOf(blocks.get(height - 1), HEADER_SIZE));

      return Unpooled.buffer().writeBytes(id()).writeLong(height).writeBytes(tip);
    } catch (NoSuchAlgorithmException impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  ByteBuf answer(ByteBuf request) {
    long id = request.readLong();
    int first = (int) Math.min(request.readLong() - 1, height);
    List<byte[]> wanted = blocks.subList(first, Math.min(first + request.readInt(), height));
    ByteBuf batch = Unpooled.buffer().writeLong(id).writeInt(0).writeShort(wanted.size());

    wanted.forEach(block -> batch.writeInt(block.length).writeBytes(block));
    return batch.setInt(8, batch.readableBytes() - 12);
  }

  /** False if the batch is empty, or is not the next blocks. */
  boolean take(ByteBuf batch) {
    List<byte[]> offered = blocksOf(batch);

    for (byte[] block : offered) {
      if (height == blocks.size() || !Arrays.equals(block, blocks.get(height))) {
        return false;
      }
      height++;
    }
    return !offered.isEmpty();
  }
}
