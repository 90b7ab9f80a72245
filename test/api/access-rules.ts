interface Rule {
  /** Written out here, not read from the route, so that a change to either is noticed. An admin has every role. */
  needs: 'nothing' | 'a token' | string[];
  /** With the body, a well-formed request about /app. */
  query?: string;
  body?: object;
  /** For a route that needs nothing: what this request gets, if not 200. */
  status?: number;
  /** For a POST that itself changes nothing, so that a token's paths do not matter. */
  onlyRelays?: true;
  /** For a runner's poll: the answer that gives a token of other paths nothing, in place of a refusal. */
  outsiderGets?: object;
}

const READ: Rule = { needs: 'a token' };
const ADMIN: Rule = { needs: ['admin'] };
const OWNER: Rule = { needs: ['push', 'review', 'worktree'] };
const WORKTREE: Rule = { needs: ['worktree'] };
const PUSH: Rule = { needs: ['push'] };
const AT_APP = '?path=/app';
const HEAD = '1'.repeat(40);

export const COMMIT = {
  path: '/app',
  message: 'Add a file',
  author: { name: 'Test Author', email: 'author@example.com' },
  files: [{ path: 'b', content: '2' }],
};
export const LEASE = { scope: '/app', mode: 'soft', ttlSeconds: 600 };
const STATEMENT = {
  proposal: 1,
  path: '/app',
  policyVersion: 1,
  check: 'tests',
  subject: HEAD,
  passed: true,
  issuer: 'ci',
  issuedAt: '2026-01-01T00:00:00Z',
};

export const RULES: Record<string, Rule> = {
  'GET /openapi.json': { needs: 'nothing' },
  'GET /signing-key': { needs: 'nothing' },

  'GET /queue': READ,
  'GET /queue/activity': READ,
  'POST /queue/pause': ADMIN,
  'POST /queue/resume': ADMIN,
  'POST /queue/clear-hard-stop': ADMIN,
  'GET /operations': READ,
  'GET /operations/:id': READ,
  'POST /operations/:id/cancel': OWNER,
  'POST /operations/:id/retry': OWNER,
  'GET /tokens': ADMIN,
  'POST /tokens': { ...ADMIN, body: { name: 'another', paths: ['/app'] } },
  'GET /me': READ,
  'GET /site': READ,
  'POST /session': { needs: 'nothing', body: { secret: 'wrong' }, status: 401 },
  'DELETE /session': { needs: 'nothing' },
  'POST /session/links': { ...READ, onlyRelays: true },
  'POST /tokens/:name/rotate': ADMIN,
  'PATCH /tokens/:name': { ...ADMIN, body: { roles: ['push'] } },
  'DELETE /tokens/:name': ADMIN,
  'GET /audit': ADMIN,
  'GET /diagnosis': READ,
  'POST /verify': ADMIN,
  'POST /recover': ADMIN,

  'GET /trains': READ,
  'GET /runners': ADMIN,
  'GET /runs': READ,
  'GET /runs/:id': READ,
  'GET /runs/:id/log': READ,
  'POST /runs/:id/retry': { needs: ['push', 'review'] },
  'POST /runs/:id/cancel': { needs: ['push', 'review'] },
  'POST /runs/claim': { needs: ['runner'], body: { runner: 'one', name: 'one', jobs: 1 }, outsiderGets: { run: null } },
  'POST /runs/:id/heartbeat': { needs: ['runner'], body: { try: 1, began: true }, outsiderGets: { stop: true } },
  'POST /runs/:id/log': { needs: ['runner'], body: { try: 1, part: 0, text: 'hello' }, outsiderGets: { stop: true } },
  'POST /runs/:id/result': { needs: ['runner'], body: { try: 1, outcome: 'released' } },

  'POST /commits': { ...PUSH, body: COMMIT },
  'POST /operations/:id/revert': PUSH,
  'GET /proposals': READ,
  'GET /proposals/:id': READ,
  'GET /proposals/:id/diff': READ,
  'GET /proposals/:id/commits': READ,
  'GET /proposals/:id/revisions': READ,
  'POST /proposals/:id/lift': { needs: ['review'] },
  'GET /proposals/:id/preview': READ,
  'POST /proposals/:id/reviews': { needs: ['review'], body: { head: HEAD, decision: 'approve' } },
  'POST /proposals/:id/attestations': {
    needs: ['review'],
    body: { statement: JSON.stringify(STATEMENT), signature: Buffer.alloc(64).toString('base64') },
  },
  'POST /proposals/:id/provenance': { ...PUSH, body: { head: HEAD, model: 'model', task: 'task' } },
  'POST /proposals/:id/integrate': { needs: ['push', 'review'] },
  'POST /proposals/:id/adopt': PUSH,
  'GET /proposals/:id/comments': READ,
  'POST /proposals/:id/comments': { needs: ['push', 'review'], body: { body: 'Why?' } },
  'POST /comments/:id/resolve': { needs: ['push', 'review'] },
  'POST /proposals/:id/close': PUSH,
  'GET /policies': READ,
  'GET /policies/history': READ,
  'PUT /policies': { ...ADMIN, query: AT_APP, body: {} },
  'GET /leases': READ,
  'POST /leases': { ...PUSH, body: LEASE },
  'POST /leases/:id/renew': { ...PUSH, body: { ttlSeconds: 1 } },
  'DELETE /leases/:id': PUSH,

  'GET /views': READ,
  'DELETE /tombstones': { ...ADMIN, query: AT_APP },
  'POST /moves': { ...ADMIN, body: { from: '/app', to: '/elsewhere' } },
  'GET /mounts': READ,
  'DELETE /mounts': { ...ADMIN, query: AT_APP },
  'GET /tree': READ,
  'GET /blob': READ,
  'GET /log': READ,
  'GET /files': READ,
  'POST /mcp': { ...READ, onlyRelays: true },
  'GET /search': READ,
  'GET /blame': READ,
  'GET /diff': READ,
  'GET /commits/:id': READ,
  'GET /branches': READ,
  'DELETE /branches/:name': { ...PUSH, query: AT_APP },
  'POST /operations/:id/backport': { ...PUSH, body: { to: 'release/1' } },
  'GET /tags': READ,
  'POST /tags': { ...PUSH, body: { name: 'v2', path: '/app' } },
  'DELETE /tags/:name': { ...PUSH, query: AT_APP },

  'GET /events': READ,
  'GET /mirrors': ADMIN,
  'GET /webhooks': ADMIN,
  'PUT /webhooks/:name/position': { ...ADMIN, body: { position: 0 } },
  'POST /webhooks/:name/resume': ADMIN,

  'GET /storage': ADMIN,
  'GET /storage/progress': ADMIN,
  'POST /repack': ADMIN,
  'POST /gc': ADMIN,
  'POST /purge': { ...ADMIN, body: { text: 'a text that is nowhere' } },
  'GET /purged/:id': READ,

  'GET /worktrees': READ,
  'GET /worktrees/:id': READ,
  'POST /worktrees': { ...WORKTREE, body: { name: 'another', path: '/app' } },
  'POST /worktrees/:id/hold': WORKTREE,
  'POST /worktrees/:id/release': WORKTREE,
  'POST /worktrees/:id/update': WORKTREE,
  'POST /worktrees/:id/merge': WORKTREE,
  'POST /worktrees/:id/archive': WORKTREE,
};
