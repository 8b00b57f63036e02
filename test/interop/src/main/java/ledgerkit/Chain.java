package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The blocks held. The next must be the known one or, past those, certified by the founders. */
final class Chain {
  private final Signatures signatures;
  private final List<Reader.Block> blocks = new ArrayList<>();
  private int height;

  Chain(Signatures signatures, Path known, int height) throws IOException {
    ByteBuf rest = Unpooled.wrappedBuffer(Files.readAllBytes(known));

    while (rest.isReadable()) {
      blocks.addAll(Reader.batch(rest.readSlice(rest.skipBytes(4).readInt())));
    }
    this.signatures = signatures;
    this.height = height;
  }

  int height() {
    return height;
  }

  private ByteBuf tipHash() {
    return height == 0 ? signatures.chainId() : blocks.get(height - 1).hash().slice();
  }

  ByteBuf status() {
    return Unpooled.copiedBuffer(signatures.chainId(), Unpooled.copyLong(height), tipHash());
  }

  ByteBuf answer(ByteBuf request) {
    long id = request.readLong();
    long from = request.readLong();
    int most = request.readInt();

    Reader.require(from >= 1 && most >= 1 && most <= 16, "the range");
    int first = (int) Math.min(from - 1, height);
    List<Reader.Block> wanted = blocks.subList(first, Math.min(first + most, height));
    ByteBuf batch = Unpooled.buffer().writeLong(id).writeInt(0).writeShort(wanted.size());

    for (Reader.Block block : wanted) {
      batch.writeInt(block.bytes().readableBytes()).writeBytes(block.bytes().slice());
    }
    return batch.setInt(8, batch.readableBytes() - 12);
  }

  /** Commits the block if it is the next. False if it is wrong, as far as can be told. */
  boolean take(Reader.Block block) {
    if (block.height() <= height) {
      return block.hash().equals(blocks.get((int) block.height() - 1).hash());
    }
    if (block.height() > height + 1) {
      return true;
    }
    if (height == blocks.size() && block.parent().equals(tipHash()) && signatures.certify(block)) {
      blocks.add(block);
    }
    if (height == blocks.size() || !block.bytes().equals(blocks.get(height).bytes())) {
      return false;
    }
    height++;
    return true;
  }
}
