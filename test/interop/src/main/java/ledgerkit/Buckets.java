package ledgerkit;

import java.util.Map;

/** The rates that upstream allows one peer id. */
final class Buckets {
  private final Map<Integer, Bucket> buckets;

  Buckets(int founders) {
    int consensus = Math.max(500, 20 * (founders + 1));

    buckets =
        Map.of(
            Frames.TRANSACTION, new Bucket(400, 100),
            Frames.CONSENSUS, new Bucket(4 * consensus, consensus),
            Frames.HEARTBEAT, new Bucket(2 * founders, Math.max(2, founders / 5)),
            Frames.STATUS, new Bucket(10, 1),
            Frames.REQUEST, new Bucket(40, 10));
  }

  boolean takeToken(int type) {
    return !buckets.containsKey(type) || buckets.get(type).take();
  }

  private static final class Bucket {
    private final int capacity;
    private final int perSecond;
    private double tokens;
    private long filledAt = System.nanoTime();

    Bucket(int capacity, int perSecond) {
      this.capacity = capacity;
      this.perSecond = perSecond;
      tokens = capacity;
    }

    boolean take() {
      long now = System.nanoTime();

      tokens = Math.min(capacity, tokens + (now - filledAt) / 1e9 * perSecond);
      filledAt = now;
      if (tokens < 1) {
        return false;
      }
      tokens--;
      return true;
    }
  }
}
