import { z } from 'zod';
import { NAME_HELP, TOKEN_NAME } from '../access';
import { NO_PATH_LIMITS, parseFilePath, type RepoPath } from '../paths';
import { parsePublicKey } from './attestation';
import { globProblem } from './glob';
import { isGroup } from './people';

const LONGEST_LIST = 1000;
const DAY_SECONDS = 86_400;

const name = z.string().regex(TOKEN_NAME, NAME_HELP);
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

const input = z
  .string()
  .max(1024)
  .refine((text) => text.startsWith('/'), 'takes a path from the root, such as /libs/log')
  .refine((text) => !text.includes('*'), 'takes a file or a directory, not a pattern')
  .refine((text) => typeof parseFilePath(text, NO_PATH_LIMITS) === 'string', 'is not a valid path');

const requiredCheck = z.strictObject({
  name,
  issuers: names.optional(),
  maxAgeSeconds: count.min(1).optional(),
  bind: z.enum(['candidate', 'head']).optional(),
  run: z
    .string()
    .max(10_000)
    .regex(/^\s*[^\0\s][^\0]*$/, 'takes a shell command')
    .optional(),
  inputs: z.array(input).max(100).optional(),
  network: z.boolean().optional(),
  timeoutSeconds: count.min(1).max(DAY_SECONDS).optional(),
  retries: count.max(10).optional(),
  incremental: z.boolean().optional(),
  train: z.boolean().optional(),
  batch: count.min(1).max(64).optional(),
  window: count.min(1).max(256).optional(),
});

export type RequiredCheck = z.output<typeof requiredCheck>;

/** The fields of a check that contradict each other, or that would silently do nothing. */
function faultsOf(check: RequiredCheck): [field: keyof RequiredCheck, message: string][] {
  const { run, train, bind, inputs, batch = 1, window = batch } = check;
  const faults: ReturnType<typeof faultsOf> = [];
  const forbid = (message: string, ...fields: (keyof RequiredCheck)[]): void => {
    for (const field of fields) if (check[field] !== undefined) faults.push([field, message]);
  };
  if (run === undefined) forbid('needs run', 'network', 'timeoutSeconds', 'retries', 'incremental');
  else forbid('is for a check with no run', 'issuers');
  if (run === undefined && !train) forbid('needs run, or train: true', 'batch', 'window');
  if (run !== undefined && train === false) forbid('cannot be false, since a check with run always has one', 'train');
  if (bind === 'head' && (run ?? (train || inputs?.length))) forbid('cannot be head with run, train or inputs', 'bind');
  if (batch > window) forbid('is more than the window', 'batch');
  return faults;
}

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
  denySecrets: z.boolean().optional(),
  secretsAllowed: globs.optional(),
  requiredChecks: z.array(requiredCheck).max(LONGEST_LIST).optional(),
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
  branches: z.strictObject({ protected: globs.optional() }).optional(),
});

export type PolicyDocument = z.output<typeof fields>;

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

  if (policy.secretsAllowed && !policy.denySecrets) complain(['secretsAllowed'], 'needs denySecrets: true');

  const trusted = trustedIssuers.map((issuer) => issuer.name);
  requiredChecks.forEach((check, index) => {
    const stranger = check.issuers?.find((issuer) => !trusted.includes(issuer));
    if (stranger) complain(['requiredChecks', index, 'issuers'], `${stranger} is not in trustedIssuers`);
    else if (trusted.length === 0 && check.run === undefined) {
      complain(['trustedIssuers'], `must name someone who can attest ${check.name}, unless that check has a run`);
    }
    for (const [field, message] of faultsOf(check)) complain(['requiredChecks', index, field], message);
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
