// Asks the same of any version, and notes what a program would see: each answer's status and code, and the events.
import { join } from 'node:path';
import { Clone, type ApiOptions, type TestServer } from '../support';
import { call, eventsUpTo, propose, untilState } from './support';

export const TOKENS = {
  dev: { paths: ['/app'], roles: ['push', 'review', 'worktree'] },
  other: {},
  idle: { roles: [] },
};

const NO_COMMIT = 'f'.repeat(40);

export class Tour {
  /** By what was asked: a status or an exit code, then the refusal's code if there was one. */
  readonly answers: Record<string, string> = {};
  events: { type: string }[];

  constructor(readonly server: TestServer) {}

  /** `routes` are named as by `routesOf`. */
  async take(routes: string[]) {
    const app = await this.server.seed('/app', { 'a.txt': this.server.name }, 'dev');
    await this.server.seed('/third-party/lib', { 'lib.c': this.server.name });
    await this.pushes(app);
    await this.tags(await app.head());
    await this.leases();
    await this.commits();
    await this.worktrees();
    await this.proposals();
    await call(this.server, 'PUT', '/policies?path=/last', { maxChangedFiles: 1 });
    this.events = await eventsUpTo(this.server, ({ data }) => data.path === '/last');
    await this.everyRoute(routes);
  }

  private async ask(what: string, method: string, path: string, body?: unknown, options?: ApiOptions) {
    const answer = await this.server.api(method, path, body, options);
    this.answers[`${method} ${what}`] = `${answer.status} ${answer.body.code ?? ''}`.trim();
    return answer.body;
  }

  private async command(what: string, args: string[], as?: string) {
    this.answers[`trunkline ${what}`] = `exit ${(await this.server.cli(args, { as })).code}`;
  }

  private async pushes(app: Clone) {
    const stale = await this.server.clone('/app');
    await app.commitAndPush({ 'b.txt': 'b' });
    await stale.commit({ 'c.txt': 'c' });
    const outside = await this.server.clone('/elsewhere', 'dev');
    await outside.commit({ 'a.txt': this.server.name });
    for (const [what, clone, refspec] of [
      ['over a newer tip', stale, '+HEAD:refs/heads/main'],
      ['to a branch', stale, 'HEAD:refs/heads/side'],
      ['of a tag', stale, 'HEAD:refs/tags/v1'],
      ['that deletes main', stale, ':refs/heads/main'],
      ['out of scope', outside, undefined],
    ] as const)
      this.answers[`git push ${what}`] = (await clone.tryPush(refspec)).refusal;
  }

  private async tags(commit: string) {
    const tag = { path: '/app', name: 'v1', commit };
    await this.ask('a tag', 'POST', '/tags', tag);
    await this.ask('a tag again', 'POST', '/tags', tag);
    await this.ask('a tag that exists', 'POST', '/tags', { ...tag, message: 'Another' });
    await this.ask('a tag with a bad name', 'POST', '/tags', { ...tag, name: 'a..b' });
    await this.ask('a tag of no commit', 'POST', '/tags', { ...tag, name: 'v2', commit: NO_COMMIT });
    await this.ask('a tag out of scope', 'POST', '/tags', { ...tag, path: '/' }, { as: 'dev' });
    await this.ask('a tag', 'DELETE', '/tags/v1?path=/app');
    await this.command('with a tag that is not there', ['tag', 'delete', 'v1', '--path', '/app']);
    await this.command('with an unknown flag', ['tag', 'list', '--no-such-flag']);
    for (const path of [
      '/tree?path=/app/a.txt',
      '/blob?path=/app',
      '/blob?path=/none',
      '/tree?path=/a/../b',
      '/events?after=9999',
    ])
      await this.ask(path, 'GET', path);
  }

  private async leases() {
    const lease = { scope: '/app/a.txt', mode: 'exclusive', ttlSeconds: 600 };
    const { id } = await this.ask('a lease', 'POST', '/leases', lease, { as: 'dev' });
    await this.ask('a lease that is held', 'POST', '/leases', lease, { as: 'other' });
    await this.ask("another's lease", 'DELETE', `/leases/${id}`, undefined, { as: 'other' });
    await this.ask('a renewal', 'POST', `/leases/${id}/renew`, { ttlSeconds: 900 }, { as: 'dev' });
    await this.ask('a lease', 'DELETE', `/leases/${id}`, undefined, { as: 'dev' });
    for (const what of ['a token', 'a token again']) await this.ask(what, 'POST', '/tokens', { name: 'minted' });
    await this.ask('a token of the settings', 'DELETE', '/tokens/dev');
  }

  private async commits() {
    const commit = (what: string, path: string, more = {}, options?: ApiOptions) => {
      const author = { name: 'Test Author', email: 'author@example.com' };
      const body = { path: '/app', message: what, author, files: [{ path, content: what }], ...more };
      return this.ask(what, 'POST', '/commits', body, options);
    };
    const keyed = { headers: { 'Idempotency-Key': this.server.name } };
    const { operationId } = await commit('a commit', 'api.txt', {}, keyed);
    await commit('another commit with the same key', 'api.txt', {}, keyed);
    await commit('a commit of a bad path', '.git/config');
    await commit('a commit on no base', 'api.txt', { base: NO_COMMIT });
    await commit('a commit with a stale fence', 'api.txt', { fence: 999 });
    await commit('a commit out of scope', 'api.txt', { path: '/elsewhere' }, { as: 'dev' });
    await this.ask('a late cancellation', 'POST', `/operations/${operationId}/cancel`, {});
    await this.ask('a revert', 'POST', `/operations/${operationId}/revert`, {});
    await call(this.server, 'POST', '/queue/pause', {});
    await commit('a commit to a paused queue', 'paused.txt');
    await call(this.server, 'POST', '/queue/resume', {});
  }

  private async worktrees() {
    const create = (what: string) =>
      this.ask(
        what,
        'POST',
        '/worktrees',
        { name: 'task', path: '/app' },
        { headers: { 'Idempotency-Key': `worktree-${this.server.name}` } },
      );
    const { id, directory } = await create('a worktree');
    await create('a worktree again');
    await this.ask('a worktree outside the roots', 'POST', '/worktrees', { name: 'out', repo: this.server.home });
    await this.ask("an archive of another's worktree", 'POST', `/worktrees/${id}/archive`, {}, { as: 'dev' });
    const tree = new Clone(directory);
    tree.write({ 'unsaved.txt': 'unsaved' });
    await this.ask('an archive of unsaved work', 'POST', `/worktrees/${id}/archive`, {});
    tree.write({ 'unsaved.txt': null });
    await this.ask('an archive', 'POST', `/worktrees/${id}/archive`, {});
    await create('a worktree that was archived');
  }

  private async proposals() {
    const { server } = this;
    const [clone, rival] = [await server.clone('/app', 'dev'), await server.clone('/app', 'other')];
    const key = join(server.home, 'ci.key');
    const trustedIssuers = [{ name: 'ci', publicKey: (await server.cli(['attest', 'keygen', key])).stdout }];
    const policy = { approvals: { min: 1 }, requiredChecks: [{ name: 'test' }], trustedIssuers };
    await this.ask('a policy', 'PUT', '/policies?path=/app', policy);
    const first = await propose(server, clone, { 'a.txt': 'first try' });
    const { id, head } = await propose(server, clone, { 'a.txt': 'second try' });
    const post = (what: string, verb: string, body: object, as = 'dev') =>
      this.ask(what, 'POST', `/proposals/${id}/${verb}`, body, { as });

    await post('an integration that is blocked', 'integrate', {});
    await this.command('with a blocked proposal', ['integrate', `${id}`], 'dev');
    await post('provenance', 'provenance', { head, model: 'a model', task: 'a task' });
    await post("a review of one's own", 'reviews', { head, decision: 'approve' });
    await post('a review of an old head', 'reviews', { head: first.head, decision: 'approve' }, 'admin');
    await post("a close of another's proposal", 'close', {}, 'other');
    await post('a review', 'reviews', { head, decision: 'approve', comment: 'Good' }, 'admin');
    await this.command('with a check that passes', ['attest', 'run', `${id}`, '--key', key, '--', 'true']);
    await untilState(server, { id }, 'integrated');
    await post('a close of what has landed', 'close', {});

    const conflicting = await propose(server, rival, { 'a.txt': 'a conflict' });
    await this.ask(
      'an integration that conflicts',
      'POST',
      `/proposals/${conflicting.id}/integrate`,
      {},
      { as: 'other' },
    );
    await this.ask('a close', 'POST', `/proposals/${conflicting.id}/close`, {}, { as: 'other' });
  }

  /** Each route with no input and an id that names nothing: with no token, with no role, and as an admin. */
  private async everyRoute(routes: string[]) {
    for (const route of routes) {
      const [method, path] = route.replace('/api/v1', '').replaceAll('{}', '999999').split(' ');
      const body = ['GET', 'DELETE'].includes(method) ? undefined : {};
      // The stream never ends.
      for (const as of path === '/events' ? [null] : [null, 'idle', 'admin'])
        await this.ask(`${path} as ${as ?? 'nobody'}`, method, path, body, { as });
    }
  }
}
