package ledgerkit;

import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Upstream's driver, less the state: it counts each ledger frame against its sender's buckets,
 * checks its signatures, and relays what is new at once. Like upstream, it drops a consensus
 * message for any height but the next. Each second it prints a tally, as JSON.
 */
final class Ledger {
  private static final int BALLOT = 1;
  private static final int PROPOSAL = 2;
  private static final int DECISION = 3;
  private static final int TICKS_PER_STATUS = 10;

  private final Chain chain;
  private final Signatures signatures;
  private final Sync sync;
  private final Map<String, Buckets> buckets = new HashMap<>();
  private final Map<String, Stream> gossipStreams = new HashMap<>();
  private final Set<ByteBuf> relayed = new HashSet<>();
  private final Map<String, Integer> tally = new TreeMap<>();
  private int announcedHeight;
  private int quietTicks;

  Ledger(Chain chain, Signatures signatures) {
    this.chain = chain;
    this.signatures = signatures;
    sync = new Sync(chain);
    announcedHeight = chain.height();
  }

  private boolean takeToken(Stream stream, int type) {
    Buckets own = buckets.computeIfAbsent(stream.id(), id -> new Buckets(signatures.founders()));
    boolean hadOne = own.takeToken(type);

    if (!hadOne) {
      Peer.charge("an empty bucket for type " + type + " of peer " + stream.id());
    }
    return hadOne;
  }

  void greet(Stream stream) {
    takeToken(stream, Frames.STATUS);
    stream.send(Frames.STATUS, chain.status());
    if (stream.role == Stream.Role.DIALLER) {
      gossipStreams.put(stream.id(), stream);
    }
  }

  void forget(Stream stream) {
    gossipStreams.remove(stream.id(), stream);
    sync.forget(stream);
  }

  void tick() {
    sync.ask();
    if (++quietTicks == TICKS_PER_STATUS || announcedHeight < chain.height()) {
      gossipStreams.values().forEach(stream -> stream.send(Frames.STATUS, chain.status()));
      announcedHeight = chain.height();
      quietTicks = 0;
    }
    tally.put("height", chain.height());
    tally.put("peers", gossipStreams.size());
    System.out.println(
        tally.entrySet().stream()
            .map(entry -> "\"" + entry.getKey() + "\":" + entry.getValue())
            .collect(Collectors.joining(",", "{", "}")));
  }

  void take(Stream stream, int type, ByteBuf body) {
    gossipStreams.putIfAbsent(stream.id(), stream);
    if (!takeToken(stream, type)) {
      return;
    }
    switch (type) {
      case Frames.STATUS -> takeStatus(stream, body);
      case Frames.BATCH -> sync.take(stream, body);
      case Frames.REQUEST -> serve(stream, body);
      default -> gossip(stream, type, body);
    }
  }

  private void takeStatus(Stream stream, ByteBuf status) {
    Reader.require(status.readSlice(Reader.HASH_SIZE).equals(signatures.chainId()), "the chain");
    long height = status.readLong();

    System.out.println("status: " + height);
    sync.claim(stream, height);
  }

  private void serve(Stream stream, ByteBuf request) {
    ByteBuf batch = chain.answer(request);

    if (stream.isWritable()) {
      stream.send(Frames.BATCH, batch);
    }
  }

  private void gossip(Stream from, int type, ByteBuf body) {
    ByteBuf in = body.slice();
    boolean isCurrent = true;

    if (type == Frames.HEARTBEAT) {
      count("heartbeats", signatures.ofHeartbeat(in.readSlice(in.readableBytes())));
      isCurrent = body.getLong(Reader.KEY_SIZE) == chain.height();
    } else if (type == Frames.TRANSACTION) {
      Reader.length(in);
      count("transactions", signatures.ofTransaction(Reader.transaction(in)));
    } else {
      Reader.length(in);
      isCurrent = chain.height() + 1 == takeMessage(in);
    }
    Reader.end(in);
    if (isCurrent && relayed.add(Signatures.hash(body))) {
      gossipStreams.values().stream()
          .filter(stream -> !stream.id().equals(from.id()))
          .forEach(stream -> stream.send(type, body.copy()));
    }
  }

  /** Returns the message's height. */
  private long takeMessage(ByteBuf in) {
    int kind = in.readByte();
    int start = in.readerIndex();

    if (kind == BALLOT) {
      count("ballots", signatures.ofBallot(in.readSlice(Reader.BALLOT_SIZE)));
      return in.getLong(start + 1);
    }
    if (kind == PROPOSAL) {
      count("proposals", signatures.ofProposal(in));
      return in.getLong(start);
    }
    Reader.require(kind == DECISION, "the kind");
    Reader.Block block = Reader.sizedBlock(in);

    count("decisions", chain.take(block));
    return block.height();
  }

  private void count(String kind, boolean holds) {
    Reader.require(holds, "one of the " + kind);
    tally.merge(kind, 1, Integer::sum);
  }
}
