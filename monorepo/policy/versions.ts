import { isDeepStrictEqual } from 'node:util';
import type { RepoPath } from '../../core/paths';
import type { PolicyDocument } from '../../core/policy/document';
import type { Refusal } from '../../core/refusal';
import { findPolicy, insertPolicy, type PolicyVersion } from '../../db/policies';
import type { Monorepo } from '../monorepo';
import { changeFact } from '../proposals/news';

/** The same document again is no new version, since a new version voids every attestation. */
export function setPolicy(
  repo: Monorepo,
  actor: string,
  path: RepoPath,
  document: PolicyDocument,
): Promise<PolicyVersion | Refusal> {
  return changeFact(repo, async (tx) => {
    const current = await findPolicy(tx, path);
    if (current && isDeepStrictEqual(current.document, document)) return { result: current };
    const policy = await insertPolicy(tx, path, document, actor);
    return { result: policy, news: { type: 'policy.changed', actor, path, data: { version: policy.version } } };
  });
}
