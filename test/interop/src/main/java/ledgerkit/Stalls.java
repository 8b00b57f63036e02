package ledgerkit;

/** What upstream measures of a stream, to hang up on a peer that has stalled. */
final class Stalls {
  private static final int MOST_STRIKES = 3;
  private static final int LEAST_READ = 16 << 10;
  private static final int FRAME_BYTES_PER_SECOND = 32 << 10;

  private int unansweredPings;
  private int slowPeriods;
  private long unwritten;
  private long writtenLately;
  private long frameDeadline;

  void heard() {
    unansweredPings = 0;
  }

  void queued(int bytes) {
    unwritten += bytes;
  }

  void written(int bytes) {
    unwritten -= bytes;
    writtenLately += bytes;
  }

  void frameIsUnfinished(int size) {
    if (frameDeadline == 0) {
      frameDeadline = System.currentTimeMillis() + Peer.period(60 + size / FRAME_BYTES_PER_SECOND);
    }
  }

  void frameIsWhole() {
    frameDeadline = 0;
  }

  /** Called before each ping. Null unless the peer has stalled. */
  String check() {
    slowPeriods = unwritten > 0 && writtenLately < LEAST_READ ? slowPeriods + 1 : 0;
    writtenLately = 0;
    if (unansweredPings++ == MOST_STRIKES) {
      return "silence";
    }
    if (slowPeriods > MOST_STRIKES) {
      return "it does not read";
    }
    return frameDeadline != 0 && System.currentTimeMillis() > frameDeadline
        ? "an unfinished frame"
        : null;
  }
}
