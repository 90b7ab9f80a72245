import fc from 'fast-check';
import { createMessage, readPrivateKey, sign } from 'openpgp';
import { EMPTY_TREE } from '../../core/oid';
import { inOwnName } from '../../core/provenance';
import { encodeCommit } from '../../git/commit';
import { Drafts } from '../../git/object';
import { generateSigningKey, Signer } from '../../git/signing';

test('a signature is byte for byte the one that OpenPGP.js makes', async () => {
  const armoredKey = await generateSigningKey();
  const [signer, signingKeys] = [await Signer.fromKey(armoredKey), await readPrivateKey({ armoredKey })];
  const drafts = new Drafts({ read: async () => undefined });
  const seconds = fc.integer({ min: 1_600_000_000, max: 1_700_000_000 });

  // One signature in 128 has a number that begins with a zero byte.
  const property = fc.asyncProperty(seconds, fc.string({ unit: 'binary' }), async (seconds, words) => {
    const commit = { ...inOwnName(seconds, words), tree: EMPTY_TREE, parents: [] };
    const signature = await sign({
      message: await createMessage({ binary: encodeCommit(commit) }),
      signingKeys,
      detached: true,
      date: new Date(seconds * 1000),
      config: { nonDeterministicSignaturesViaNotation: false },
    });
    const { body } = await drafts.read(await signer.addSigned(drafts, commit));
    expect(body.toString('latin1')).toBe(encodeCommit(commit, signature).toString('latin1'));
  });
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
