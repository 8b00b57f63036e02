package ledgerkit;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.bouncycastle.crypto.digests.SHA512Digest;
import org.bouncycastle.math.ec.rfc8032.Ed25519;

/** Who signed what, on a chain whose founders stay its validators. Claims are not checked. */
final class Signatures {
  private static final int KEY = Reader.KEY_SIZE;
  private static final int SIGNATURE = Reader.SIGNATURE_SIZE;

  private final ByteBuf chainId;
  private final List<ByteBuf> validators;
  private final Set<ByteBuf> verified = new HashSet<>();

  Signatures(String chainId, String[] validators) {
    this.chainId = fromHex(chainId);
    this.validators = Arrays.stream(validators).map(Signatures::fromHex).toList();
  }

  private static ByteBuf fromHex(String hex) {
    return Unpooled.wrappedBuffer(ByteBufUtil.decodeHexDump(hex));
  }

  static ByteBuf hash(ByteBuf... parts) {
    var digest = new SHA512Digest();
    var hash = new byte[Reader.HASH_SIZE];

    for (ByteBuf part : parts) {
      digest.update(ByteBufUtil.getBytes(part), 0, part.readableBytes());
    }
    digest.doFinal(hash, 0);
    return Unpooled.wrappedBuffer(hash);
  }

  ByteBuf chainId() {
    return chainId.slice();
  }

  int founders() {
    return validators.size();
  }

  private boolean holds(ByteBuf key, ByteBuf signature, String tag, ByteBuf fields) {
    ByteBuf message =
        hash(Unpooled.copiedBuffer("Unigrid " + tag, StandardCharsets.US_ASCII), chainId, fields);
    ByteBuf all = hash(key, signature, message);

    return verified.contains(all)
        || Ed25519.verify(
                ByteBufUtil.getBytes(signature), 0, ByteBufUtil.getBytes(key), 0,
                ByteBufUtil.getBytes(message), 0, Reader.HASH_SIZE)
            && verified.add(all);
  }

  /** Of fields that start with the signer and end with the signature. */
  private boolean holdsWhole(String tag, ByteBuf fields) {
    int signed = fields.readableBytes() - SIGNATURE;
    ByteBuf signature = fields.slice(signed, SIGNATURE);

    return holds(fields.slice(0, KEY), signature, tag, fields.slice(0, signed));
  }

  boolean ofTransaction(ByteBuf transaction) {
    ByteBuf fields = transaction.slice(1, transaction.readableBytes() - 1);

    return switch (transaction.getByte(0)) {
      case 2 -> holdsWhole("vote v1", fields);
      case 4 -> holdsWhole("transfer v1", fields);
      default -> true;
    };
  }

  boolean ofHeartbeat(ByteBuf heartbeat) {
    return validators.contains(heartbeat.slice(0, KEY)) && holdsWhole("heartbeat v1", heartbeat);
  }

  boolean ofBallot(ByteBuf ballot) {
    ByteBuf in = ballot.slice();
    String tag = in.readBoolean() ? "precommit v1" : "prevote v1";
    ByteBuf fields = in.readSlice(12 + Reader.HASH_SIZE);
    ByteBuf key = in.readSlice(KEY);

    return validators.contains(key) && holds(key, in, tag, fields);
  }

  /** Reads the proposal to its end. */
  boolean ofProposal(ByteBuf in) {
    ByteBuf place = in.readSlice(16);
    ByteBuf key = in.readSlice(KEY);
    ByteBuf signature = in.readSlice(SIGNATURE);
    ByteBuf blockHash = Reader.sizedBlock(in).hash();
    ByteBuf proof = Unpooled.buffer();
    long turn = place.getLong(0) - 1 + place.getInt(8);

    for (int left = Reader.count(in, 1000); left > 0; left--) {
      proof.writeBytes(in.skipBytes(Reader.BALLOT_SIZE - KEY - SIGNATURE), KEY + SIGNATURE);
    }
    ByteBuf fields = Unpooled.copiedBuffer(place, blockHash, hash(proof));

    return key.equals(validators.get((int) (turn % validators.size())))
        && holds(key, signature, "proposal v2", fields);
  }

  boolean certify(Reader.Block block) {
    ByteBuf in = block.certificate().slice();
    ByteBuf precommit = Unpooled.buffer().writeByte(1).writeLong(block.height());
    var signers = new HashSet<ByteBuf>();

    precommit.writeInt(in.readInt()).writeBytes(block.hash().slice());
    for (int left = in.readUnsignedShort(); left > 0; left--) {
      ByteBuf entry = in.readSlice(KEY + SIGNATURE);

      if (!signers.add(entry.slice(0, KEY)) || !ofBallot(Unpooled.copiedBuffer(precommit, entry))) {
        return false;
      }
    }
    return signers.size() > 2 * validators.size() / 3;
  }
}
