import { z } from 'zod';
import { TOKEN_NAME } from '../access';
import type { RepoPath } from '../paths';
import { parsePublicKey } from './attestation';
import { globProblem } from './glob';
import { isGroup } from './people';

const LONGEST_LIST = 1000;

const name = z.string().regex(TOKEN_NAME, 'takes up to 64 letters, digits and . _ @ -');
const names = z.array(name).min(1).max(LONGEST_LIST);
const person = z
  .string()
  .regex(
    new RegExp(`^@?${TOKEN_NAME.source.slice(1)}`),
    'takes a name or an @group: up to 64 letters, digits and . _ @ -',
  );
const people = z.array(person).min(1).max(LONGEST_LIST);
const count = z.int32().min(0);
const glob = z
  .string()
  .min(1)
  .max(1024, { abort: true })
  .superRefine((text, context) => {
    const problem = globProblem(text);
    if (problem) context.addIssue(problem);
  });
const globs = z.array(glob).max(LONGEST_LIST);

const fields = z.strictObject({
  integrators: people.optional(),
  allowedAuthors: people.optional(),
  approvals: z
    .strictObject({ min: count.optional(), minForAgents: count.optional(), approvers: people.optional() })
    .optional(),
  protectedPaths: z
    .array(z.strictObject({ glob, min: count.optional(), approvers: people.optional() }))
    .max(LONGEST_LIST)
    .optional(),
  deniedPaths: globs.optional(),
  requiredChecks: z
    .array(
      z.strictObject({
        name,
        issuers: names.optional(),
        maxAgeSeconds: count.min(1).optional(),
        bind: z.enum(['candidate', 'head']).optional(),
      }),
    )
    .max(LONGEST_LIST)
    .optional(),
  trustedIssuers: z
    .array(
      z.strictObject({
        name,
        publicKey: z.string().refine(parsePublicKey, 'takes an Ed25519 public key, as from `trunkline attest keygen`'),
      }),
    )
    .max(LONGEST_LIST)
    .optional(),
  agentAutonomy: z.strictObject({ paths: globs, maxFiles: count.optional() }).optional(),
  requireAgentProvenance: z.boolean().optional(),
  maxChangedFiles: count.optional(),
});

export type PolicyDocument = z.output<typeof fields>;
export type RequiredCheck = NonNullable<PolicyDocument['requiredChecks']>[number];

/** Also refuses rules that nothing could ever satisfy. */
export const policySchema = fields.superRefine((policy, context) => {
  const { approvals, protectedPaths = [], requiredChecks = [], trustedIssuers = [] } = policy;
  const complain = (path: (string | number)[], message: string): void =>
    context.addIssue({ code: 'custom', path, message });
  const reachable = (path: (string | number)[], min = 0, approvers?: string[]): void => {
    if (!approvers || approvers.some(isGroup)) return;
    if (min > new Set(approvers).size) complain(path, 'is more than the number of approvers');
  };
  reachable(['approvals', 'min'], approvals?.min, approvals?.approvers);
  reachable(['approvals', 'minForAgents'], approvals?.minForAgents, approvals?.approvers);
  protectedPaths.forEach(({ min, approvers }, index) => reachable(['protectedPaths', index, 'min'], min, approvers));

  const trusted = trustedIssuers.map((issuer) => issuer.name);
  requiredChecks.forEach((check, index) => {
    const stranger = check.issuers?.find((issuer) => !trusted.includes(issuer));
    if (stranger) complain(['requiredChecks', index, 'issuers'], `${stranger} is not in trustedIssuers`);
    else if (trusted.length === 0) complain(['trustedIssuers'], `must name someone who can attest ${check.name}`);
    if (requiredChecks.findIndex((other) => other.name === check.name) < index) {
      complain(['requiredChecks', index, 'name'], `${check.name} is named twice`);
    }
  });
});

/** One version of a directory's policy. */
export interface Policy {
  path: RepoPath;
  version: number;
  document: PolicyDocument;
}

/** Every name and `@group` that a policy lists as people, once. An issuer's name belongs to a key, so it is not one. */
export function peopleIn(document: PolicyDocument): string[] {
  const { integrators, allowedAuthors, approvals, protectedPaths = [] } = document;
  const lists = [integrators, allowedAuthors, approvals?.approvers, ...protectedPaths.map((one) => one.approvers)];
  return [...new Set(lists.flatMap((list) => list ?? []))];
}
