import fc from 'fast-check';
import type { RepoPath } from '../../core/paths';
import { PathRules, together } from '../../core/policy/changed-files';
import type { PolicyDocument } from '../../core/policy/document';
import { evaluate, type Evidence } from '../../core/policy/evaluate';
import { judgeLeases } from '../../core/policy/leases';
import type { Ruling } from '../../core/policy/ruling';

const path = '/app' as RepoPath;
const [TREE, HEAD, OTHER] = ['1', '2', '3'].map((digit) => digit.repeat(40));
const USER = { name: 'dev', kind: 'user' } as const;
const AGENT = { name: 'bot', kind: 'agent' } as const;
const BY_AGENT = { owner: AGENT, authors: [AGENT] };
type Listed = Omit<Evidence, 'files'> & { files: string[] };
const PLAIN: Listed = {
  files: ['src/a.ts'],
  tree: TREE,
  head: HEAD,
  owner: USER,
  authors: [USER],
  approvers: [],
  integrators: ['dev'],
  attestations: [],
  hasProvenance: false,
};

const summary = ({ denials, missing }: Ruling) => [
  ...denials.map(({ code }) => code),
  ...missing.map(({ kind }) => kind),
];
function obstacles(document: PolicyDocument, evidence: Partial<Listed>) {
  const { files, ...rest } = { ...PLAIN, ...evidence };
  const rules = new PathRules(document);
  const changed = files.map((file) => rules.file(file)).reduce(together);
  return summary(evaluate({ path, version: 1, document }, { ...rest, files: changed }));
}

const pass = (changes = {}) => ({
  check: 'test',
  issuer: 'ci',
  subject: TREE,
  passed: true,
  ageSeconds: 10,
  ...changes,
});
const attested = (...changes: object[]) => ({ attestations: changes.map(pass) });
const check = (changes = {}) => ({ requiredChecks: [{ name: 'test', ...changes }] });
const AUTONOMY = { approvals: { min: 1 }, agentAutonomy: { paths: ['docs/**'], maxFiles: 2 } };
const DOCS = { ...BY_AGENT, files: ['docs/a', 'docs/b'] };

// prettier-ignore
test.each<[string, PolicyDocument, Partial<Listed>, Partial<Listed>, string]>([
  ['integrators', { integrators: ['lead'] }, { integrators: ['dev', 'lead'] }, {}, 'integrator'],
  ['allowedAuthors', { allowedAuthors: ['dev'] }, {}, { authors: [USER, AGENT] }, 'POLICY_DENIED'],
  ['approvals with no number', { approvals: {} }, { approvers: ['a'] }, {}, 'approval'],
  ['approvals.min', { approvals: { min: 2 } }, { approvers: ['a', 'b'] }, { approvers: ['a', 'a', 'dev'] }, 'approval'],
  ['approvals.approvers', { approvals: { approvers: ['b'] } }, { approvers: ['b'] }, { approvers: ['a'] }, 'approval'],
  ['approvals.minForAgents', { approvals: { minForAgents: 1 } }, {}, { authors: [USER, AGENT] }, 'approval'],
  ['protectedPaths.glob', { protectedPaths: [{ glob: 'deploy' }] }, {}, { files: ['a', 'deploy/b'] }, 'approval'],
  ['protectedPaths.min', { protectedPaths: [{ glob: 'src/**', min: 2 }] }, { approvers: ['a', 'b'] }, { approvers: ['a'] }, 'approval'],
  ['protectedPaths.approvers', { protectedPaths: [{ glob: '**', approvers: ['b'] }] }, { approvers: ['b'] }, { approvers: ['a'] }, 'approval'],
  ['deniedPaths', { deniedPaths: ['**/.env'] }, {}, { files: ['a/.env/b'] }, 'POLICY_DENIED'],
  ['maxChangedFiles', { maxChangedFiles: 1 }, {}, { files: ['a', 'b'] }, 'POLICY_DENIED'],
  ['requireAgentProvenance', { requireAgentProvenance: true }, { ...BY_AGENT, hasProvenance: true }, BY_AGENT, 'provenance'],
  ['requiredChecks.name', check(), attested({}), attested({ check: 'lint' }), 'check'],
  ['requiredChecks.issuers', check({ issuers: ['ci'] }), attested({}), attested({ issuer: 'laptop' }), 'check'],
  ['requiredChecks.maxAgeSeconds', check({ maxAgeSeconds: 10 }), attested({}), attested({ ageSeconds: 11 }), 'check'],
  ['a check of the candidate', check(), attested({}), attested({ subject: HEAD }), 'check'],
  ['a check of the head', check({ bind: 'head' }), attested({ subject: HEAD }), attested({}), 'check'],
  ["an issuer's last word", check(), attested({}, { passed: false, ageSeconds: 11 }), attested({}, { passed: false }), 'CHECK_FAILED'],
  ["another issuer's failure", check(), attested({}), attested({}, { issuer: 'b', passed: false, ageSeconds: 11 }), 'CHECK_FAILED'],
  ['agentAutonomy.paths', AUTONOMY, DOCS, { ...DOCS, files: ['docs/a', 'b'] }, 'approval'],
  ['agentAutonomy.maxFiles', AUTONOMY, DOCS, { ...DOCS, files: ['docs/a', 'docs/b', 'docs/c'] }, 'approval'],
  ['autonomy for agents alone', AUTONOMY, DOCS, { files: DOCS.files }, 'approval'],
  ['autonomy outside protected paths', { ...AUTONOMY, protectedPaths: [{ glob: 'docs/c', min: 0 }] }, DOCS, { ...DOCS, files: ['docs/c'] }, 'approval'],
])('%s lets one change through and stops another', (_rule, document, allowed, stopped, obstacle) => {
  expect(obstacles(document, allowed)).toEqual([]);
  // A check that has failed is still missing.
  expect(obstacles(document, stopped)).toEqual(obstacle === 'CHECK_FAILED' ? [obstacle, 'check'] : [obstacle]);
});

describe('for any policy and change', () => {
  const NAMES = ['dev', 'bot', 'a', 'b'];
  const names = fc.subarray(NAMES, { minLength: 1 });
  const count = fc.nat(2);
  const glob = fc.constantFrom('docs/**', 'deploy', '**/.env', 'src/*.ts');
  const some = <T extends object>(fields: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
    fc.record(fields, { requiredKeys: [] });
  const rules = fc.record({
    integrators: names,
    allowedAuthors: names,
    approvals: some({ min: count, minForAgents: count, approvers: names }),
    protectedPaths: fc.array(fc.record({ glob, min: count }), { maxLength: 2 }),
    deniedPaths: fc.array(glob, { maxLength: 1 }),
    requiredChecks: some({ bind: fc.constantFrom('head', 'candidate') }).map((more) => check(more).requiredChecks),
    agentAutonomy: fc.record({ paths: fc.array(glob, { maxLength: 2 }), maxFiles: count }),
    requireAgentProvenance: fc.boolean(),
    maxChangedFiles: count,
  });
  const policy = rules
    .chain((all) => fc.subarray(Object.entries(all), { maxLength: 4 }))
    .map((entries) => Object.fromEntries(entries) as PolicyDocument);
  const files = fc.subarray(['docs/a', 'deploy/b', 'src/.env', 'src/a.ts'], { minLength: 1, maxLength: 2 });
  const attestation = some({ subject: fc.constantFrom(TREE, HEAD), passed: fc.boolean(), ageSeconds: count }).map(pass);
  const change = fc
    .record({
      files,
      authors: fc.shuffledSubarray([USER, AGENT], { minLength: 1 }),
      approvers: fc.subarray(NAMES),
      integrators: names,
      attestations: fc.array(attestation, { maxLength: 3 }),
      hasProvenance: fc.boolean(),
    })
    .map((facts) => ({ ...facts, owner: facts.authors[0] }));
  const always = (holds) => fc.assert(fc.property(policy, change, files, holds), { seed: 5, numRuns: 500 });

  test("an author's approval, and an attestation of something else, count for nothing", () => {
    always((document, facts) => {
      const approvers = [...facts.approvers, ...facts.authors.map(({ name }) => name)];
      const attestations = [...facts.attestations, pass({ subject: OTHER, ageSeconds: 0 })];
      expect(obstacles(document, { ...facts, approvers, attestations })).toEqual(obstacles(document, facts));
    });
  });

  test('the order of the facts makes no difference', () => {
    always((document, facts) => {
      const reversed = ['files', 'authors', 'approvers', 'attestations'].map((key) => [key, facts[key].toReversed()]);
      expect(obstacles(document, { ...facts, ...Object.fromEntries(reversed) })).toEqual(obstacles(document, facts));
    });
  });

  test('changing more files never removes an obstacle', () => {
    always((document, facts, more) => {
      const wider = { ...facts, files: [...facts.files, ...more] };
      expect(obstacles(document, wider)).toEqual(expect.arrayContaining(obstacles(document, facts)));
    });
  });

  test('supplying all that can be supplied leaves nothing missing, and lifts no denial', () => {
    always((document, facts) => {
      const attestations = [TREE, HEAD].map((subject) => pass({ subject }));
      const supplied = { ...facts, approvers: NAMES, integrators: NAMES, attestations, hasProvenance: true };
      const open = { ...document, approvals: document.approvals && { ...document.approvals, approvers: undefined } };
      expect(obstacles(open, supplied)).toEqual(obstacles(open, facts).filter((one) => one === 'POLICY_DENIED'));
    });
  });
});

test('a change passes exclusive leases exactly when all are its own, and it shows a token as new as each', () => {
  const lease = fc.record({
    holder: fc.constantFrom('dev', 'dev', 'bot'),
    mode: fc.constantFrom('soft', 'exclusive'),
    isTouched: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(lease, { maxLength: 4 }), fc.option(fc.nat(4), { nil: undefined }), (drawn, fence) => {
      const live = drawn.map((one, id) => ({ ...one, id, scope: path, reason: null, expiresAt: new Date() }));
      const touched = live.filter(({ isTouched }) => isTouched);
      const isOwn = (one) => one?.holder === 'dev' && one.mode === 'exclusive';
      const exclusive = touched.filter(({ mode }) => mode === 'exclusive');
      const passes =
        (fence === undefined || isOwn(live[fence])) && exclusive.every((one) => isOwn(one) && one.id <= fence);
      expect(summary(judgeLeases(touched, 'dev', fence, live[fence])).length === 0).toBe(passes);
    }),
    { seed: 5, numRuns: 1000 },
  );
});
