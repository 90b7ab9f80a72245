import { ZERO } from '../../core/oid';
import { ROOT } from '../../core/paths';
import type { SignedStatement } from '../../core/policy/attestation';
import type { Statement } from '../../core/policy/statement';
import { noSuchProposal } from '../../core/proposals/rules';
import type { Refusal } from '../../core/refusal';
import { isLimited, reads, readsAll } from '../../core/scopes';
import { inputsOf } from '../../core/trains/checks';
import { findPoliciesAround, listAttestations } from '../../db/policy';
import { findCheckResults, type CheckResult } from '../../db/proposals/checks';
import { findProposal, type Proposal, type ProposalStatus } from '../../db/proposals/proposals';
import type { Reading } from './sight';

/** A proposal's commits hold its whole directory, so to a token that does not read all of that there is none. */
export async function findReadProposal({ db, reader }: Reading, id: number): Promise<ProposalStatus | Refusal> {
  const proposal = await findProposal(db, id);
  return proposal && reads(reader, proposal.path) ? proposal : noSuchProposal(id);
}

/** A statement can quote a log, so a limited token gets those that a present policy shows to be within its reach. */
export async function readAttestations({ db, reader }: Reading, id: number): Promise<SignedStatement[]> {
  const signed = await listAttestations(db, id);
  if (!isLimited(reader) || signed.length === 0) return signed;
  const policies = await findPoliciesAround(db, reader.readPaths);
  return signed.filter(({ statement }) => {
    const { path, policyVersion, check } = JSON.parse(statement) as Statement;
    const policy = policies.find((one) => one.path === path && one.version === policyVersion);
    const rule = policy?.document.requiredChecks?.find(({ name }) => name === check);
    return rule !== undefined && readsAll(reader, [path, ...inputsOf(rule)]);
  });
}

/** A limited token gets no subject, and of another directory's check only the verdict. */
export async function readCheckResults({ db, reader }: Reading, proposal: Proposal): Promise<CheckResult[]> {
  const results = await findCheckResults(db, proposal);
  if (!isLimited(reader)) return results;
  return results.map((result) => ({
    ...(reads(reader, result.path) ? result : { name: '(hidden)', path: ROOT, by: '(hidden)', passed: result.passed }),
    subject: ZERO,
  }));
}
