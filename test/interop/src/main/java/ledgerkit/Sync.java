package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Fetches what peers claim, one batch at a time. */
final class Sync {
  private static final int PATIENCE_MILLIS = 3000;
  private static final int PAUSE_MILLIS = 250;

  private final Chain chain;
  private final Map<Stream, Long> claims = new HashMap<>();
  private Stream asked;
  private long requestId;
  private long from;

  Sync(Chain chain) {
    this.chain = chain;
  }

  void claim(Stream stream, long height) {
    claims.put(stream, height);
    ask();
  }

  void forget(Stream stream) {
    claims.remove(stream);
    if (asked == stream) {
      asked = null;
      requestId++;
    }
  }

  void ask() {
    for (var claim : claims.entrySet()) {
      if (asked == null && claim.getValue() > chain.height()) {
        ask(claim.getKey(), ++requestId);
      }
    }
  }

  private void ask(Stream stream, long id) {
    Runnable giveUp =
        () -> {
          if (requestId == id) {
            Peer.charge("no answer to a block request");
            forget(stream);
          }
        };

    asked = stream;
    from = chain.height() + 1;
    stream
        .send(Frames.REQUEST, Unpooled.buffer().writeLong(id).writeLong(from).writeInt(16))
        .addListener(sent -> stream.after(PATIENCE_MILLIS, giveUp));
  }

  void take(Stream stream, ByteBuf body) {
    if (stream != asked || body.getLong(0) != requestId) {
      return;
    }
    List<Reader.Block> blocks = Reader.batch(body);
    long expected = from;

    requestId++;
    for (Reader.Block block : blocks) {
      Reader.require(block.height() == expected++ && chain.take(block), "a block");
    }
    Reader.require(!blocks.isEmpty(), "an empty batch");
    System.out.println("synced: " + chain.height());
    stream.after(
        PAUSE_MILLIS,
        () -> {
          asked = asked == stream ? null : asked;
          ask();
        });
  }
}
