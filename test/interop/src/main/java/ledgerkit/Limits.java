package ledgerkit;

import java.util.Map;

/** What upstream allows one peer of a network of four: the sizes of frames, and their rates. */
final class Limits {
  private static final Map<Integer, int[]> SIZES =
      Map.of(
          Stream.HELLO, new int[] {16, 16},
          Stream.PING, new int[] {16, 16},
          Stream.PEERS, new int[] {8, 2_391_999},
          Stream.TRANSACTION, new int[] {4, 167},
          Stream.CONSENSUS, new int[] {4, 528_445},
          Stream.HEARTBEAT, new int[] {176, 176},
          Stream.STATUS, new int[] {136, 136},
          Stream.REQUEST, new int[] {20, 20},
          Stream.BATCH, new int[] {12, 8_454_156});

  private final Map<Integer, Bucket> buckets =
      Map.of(
          Stream.TRANSACTION, new Bucket(400, 100),
          Stream.CONSENSUS, new Bucket(2000, 500),
          Stream.HEARTBEAT, new Bucket(8, 2),
          Stream.STATUS, new Bucket(10, 1),
          Stream.REQUEST, new Bucket(40, 10));

  static boolean allowsSize(int type, int size) {
    int[] range = SIZES.get(type);

    return range != null && size >= range[0] && size <= range[1];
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
