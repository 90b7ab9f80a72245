import { join } from 'node:path';
import { writeFileSync } from 'node:fs';
import { Clone, run, scratch, useServer } from '../support';
import { amend, commitAndPropose, commitByApi, integrate, pair, proposalOf, propose, read, TEN_LINES } from './support';

const server = useServer({ tokens: { other: {} } });

const idsAt = async (path: string) =>
  (await server.api('GET', `/proposals?path=${path}`)).body.items.map(({ id }) => id);
const headsOf = async (id: number) =>
  (await server.api('GET', `/proposals/${id}/revisions`)).body.items.map(({ head }) => head);
const changedLines = (patch: string) => patch.split('\n').filter((line) => /^[+-](?![+-]{2} )/.test(line));

describe('a push with no topic', () => {
  test('updates the proposal that it amends or rebases, says so, and keeps every head', async () => {
    const [clone, other] = await pair(server, '/amend');
    const first = await commitAndPropose(clone, { a: 'one' }, 'draft');
    await amend(clone, { a: 'two' }, 'Reworded');
    const second = await propose(clone, 'draft');
    await other.commitAndPush({ theirs: 'x' });
    await clone.git('pull', '--rebase');
    const third = await propose(clone);

    expect(second.stderr).toContain(`rewrites proposal ${first.id}`);
    expect(await idsAt('/amend')).toEqual([first.id]);
    expect(await headsOf(first.id)).toEqual([first.head, second.head, third.head]);
    expect(await read(server, '/amend/a')).toBe('two');
  });

  test("leaves alone another owner's proposal, and one at another directory", async () => {
    const [mine, theirs] = await pair(server, '/whose/a');
    const elsewhere = await server.seed('/whose/b', { b: 'x' });
    const ids = [];
    for (const clone of [mine, theirs, elsewhere]) {
      await clone.commit({ same: clone.dir }, 'Same\n\nChange-Id: I1');
      ids.push((await propose(clone, 'draft')).id);
    }
    expect(new Set(ids).size).toBe(3);
  });

  test('follows a Change-Id to a commit with another date and other files', async () => {
    const [clone] = await pair(server, '/trailer');
    await clone.commit({ a: 'x' }, 'First try\n\nChange-Id: I0123');
    const { id } = await propose(clone, 'draft');
    await clone.git('reset', '--hard', 'HEAD^');
    await clone.commit({ b: 'x' }, 'Second try\n\nChange-Id: I0123');
    await clone.git('commit', '--amend', '--no-edit', '--date=2020-01-01T00:00:00Z');

    expect(await propose(clone)).toMatchObject({ ok: true, id });
    expect(await server.files('/trailer')).toEqual(['b', 'shared.txt']);
  });

  test('opens another with -o new, and then has to say which of the two it rewrites', async () => {
    const [clone] = await pair(server, '/twins');
    const first = await commitAndPropose(clone, { a: 'one' }, 'draft');
    await amend(clone, { a: 'two' });
    const second = await propose(clone, 'draft', 'new');
    await amend(clone, { a: 'three' });
    const unsure = await propose(clone, 'draft');

    expect(unsure.refusal).toBe('AMBIGUOUS_REWRITE');
    expect(unsure.stderr).toMatch(new RegExp(`proposal ${first.id} or ${second.id}[^]*-o proposal=[^]*-o new`));
    expect(await propose(clone, 'draft', `proposal=${first.id}`)).toMatchObject({ id: first.id });
    expect(await headsOf(second.id)).toEqual([second.head]);
    expect((await propose(clone, 'new', `proposal=${first.id}`)).refusal).toBe('INVALID_OPTION');
  });

  test.each([
    ['amends', '/lost1', { a: 'mended' }],
    ['only keeps', '/lost2', undefined],
  ])('is refused if it %s one commit and loses another', async (_, path, files) => {
    const [clone] = await pair(server, path);
    await clone.commit({ a: 'x' });
    const { id, head } = await commitAndPropose(clone, { b: 'x' }, 'draft');
    await clone.git('reset', '--hard', 'HEAD^');
    if (files) await amend(clone, files);
    const refused = await propose(clone);

    expect(refused.refusal).toBe('COMMIT_DROPPED');
    expect(refused.stderr).toMatch(new RegExp(`${head}[^]*-o proposal=${id}[^]*-o new`));
    expect(await propose(clone, `proposal=${id}`)).toMatchObject({ ok: true });
    expect(await server.files(path)).toEqual(['a', 'shared.txt']);
  });

  test('from a branch that has not seen an amend does not undo it', async () => {
    const [clone] = await pair(server, '/behind');
    const old = await commitAndPropose(clone, { a: 'old' }, 'draft');
    await amend(clone, { a: 'new' });
    await propose(clone, 'draft');
    await clone.git('reset', '--hard', old.head);
    const refused = await commitAndPropose(clone, { b: 'x' });

    expect(refused.refusal).toBe('SUPERSEDED');
    expect(await run('sh', ['-c', /catch up: +(.*)/.exec(refused.stderr)[1]], { cwd: clone.dir })).toMatchObject({
      ok: true,
    });
    expect([await read(server, '/behind/a'), await read(server, '/behind/b')]).toEqual(['new', 'x']);
  });
});

test('commits that the server makes are never taken for amends of each other', async () => {
  await server.seed('/composed', { a: 'x' });
  await Promise.all(['1', '2', '3'].map((a) => commitByApi(server, '/composed', { a }, { draft: true })));
  for (const a of ['4', '5', '6']) await commitByApi(server, '/composed', { a }, { draft: true });
  expect(await idsAt('/composed')).toHaveLength(6);
});

test('-o draft=keep stays a draft through later pushes, until it is integrated', async () => {
  const [clone] = await pair(server, '/kept');
  const { id } = await commitAndPropose(clone, { a: 'one' }, 'draft=keep');
  await commitAndPropose(clone, { a: 'two' });
  await amend(clone, { a: 'three' });

  expect(await propose(clone, 'wait')).toMatchObject({ id, refusal: 'PUBLISHED_FOR_REVIEW' });
  expect(await proposalOf(server, id)).toMatchObject({ state: 'open', hint: `trunkline integrate ${id}` });
  expect((await integrate(server, id)).status).toBe(200);
  expect(await read(server, '/kept/a')).toBe('three');
  for (const option of ['draft=1', 'draft=', 'proposal=keep'])
    expect((await propose(clone, option)).refusal).toBe('INVALID_OPTION');
});

describe('the diff since a revision', () => {
  const since = (id: number, revision: string | number) => server.api('GET', `/proposals/${id}/diff?since=${revision}`);

  test('has what the author changed and nothing that a rebase brought in, even after GC', async () => {
    const [clone, other] = await pair(server, '/since');
    const mine = TEN_LINES.replace('line 0', 'mine');
    const first = await commitAndPropose(clone, { 'shared.txt': mine, a: 'one\n' }, 'draft');
    await other.commitAndPush({ 'shared.txt': TEN_LINES.replace('line 9', 'theirs'), theirs: 'x' });
    await clone.git('pull', '--rebase');
    await amend(clone, { a: 'two\n' });
    const { id, head } = await propose(clone, 'draft');
    await server.api('POST', '/gc', { graceSeconds: 0 });

    expect(changedLines((await since(id, first.head)).body)).toEqual(['-one', '+two']);
    expect((await since(id, head)).body).toBe('');
    const { stdout, stderr } = await server.cli(['proposal', 'diff', `${id}`, '--since', '1']);
    expect(changedLines(stdout)).toEqual(['-one', '+two']);
    expect(stderr).toContain(`--head ${head} --base ${await other.head()}`);
    expect((await server.cli(['proposal', 'revisions', `${id}`])).stdout).toMatch(
      new RegExp(`1 +${first.head} +admin`),
    );
    expect([(await since(id, 3)).status, (await since(id, 'HEAD')).status]).toEqual([404, 400]);

    await server.api('POST', `/proposals/${id}/close`);
    await server.api('POST', '/gc', { graceSeconds: 0 });
    expect((await since(id, 1)).status).toBe(410);
  });

  test('shows how a conflict was resolved', async () => {
    const [clone, other] = await pair(server, '/resolved', { a: 'base\n' });
    await other.commitAndPush({ a: 'theirs\n', theirs: 'x' });
    const { id, refusal } = await commitAndPropose(clone, { a: 'mine\n' });
    await clone.git('pull', '--rebase', '--strategy-option=theirs');
    await amend(clone, { a: 'both\n' });

    expect([refusal, (await propose(clone, 'draft')).id]).toEqual(['CONFLICT', id]);
    const lines = changedLines((await since(id, 1)).body);
    expect(lines.filter((line) => !/^-[<=>]{7}/.test(line))).toEqual(['-theirs', '-mine', '+both']);
  });
});

describe('with jj', () => {
  async function jjIn(clone: Clone) {
    const config = join(scratch('jj'), 'config.toml');
    writeFileSync(config, '[user]\nname = "Test Author"\nemail = "author@example.com"\n');
    const jj = async (...args: string[]) => {
      const result = await run('jj', args, {
        cwd: clone.dir,
        env: { JJ_CONFIG: config, XDG_CONFIG_HOME: scratch('jj') },
      });
      expect(result).toMatchObject({ ok: true });
      return result.stdout;
    };
    await jj('git', 'init', '--colocate');
    return jj;
  }

  test('each change of a stack keeps its proposal, though its date and its files change', async () => {
    const [clone] = await pair(server, '/jj');
    const jj = await jjIn(clone);
    const push = async (...flags: string[]) =>
      clone.push(
        `${await jj('log', '--no-graph', '-r', '@', '-T', 'commit_id')}:refs/for/main`,
        '-o',
        'stack',
        ...flags,
      );
    clone.write({ a: 'x' });
    await jj('commit', '--message', 'Lower');
    clone.write({ b: 'x' });
    await jj('describe', '--message', 'Upper');
    await push('-o', 'draft');
    const ids = await idsAt('/jj');

    await jj('edit', '@-');
    clone.write({ a: null, c: 'x' });
    await jj('metaedit', '--author-timestamp', '2020-01-01T00:00:00Z');
    await jj('edit', '@+');
    await push();

    expect(ids).toHaveLength(2);
    expect(await idsAt('/jj')).toEqual(ids);
    expect(await server.files('/jj')).toEqual(['b', 'c', 'shared.txt']);
  });

  test('`jj gerrit upload` offers a stack, and updates it', async () => {
    const [clone] = await pair(server, '/upload');
    await server.api('PUT', '/policies?path=/upload', { approvals: { min: 1 } });
    await clone.git('config', 'push.pushOption', 'stack');
    const jj = await jjIn(clone);
    const upload = () => jj('gerrit', 'upload', '--remote', 'origin', '--remote-branch', 'main');
    for (const name of ['a', 'b']) {
      clone.write({ [name]: 'old' });
      await jj('commit', '--message', `Add ${name}`);
    }
    await upload();
    const ids = await idsAt('/upload');

    clone.write({ a: 'new' });
    await jj('squash', '--into', '@--');
    await upload();

    expect(ids).toHaveLength(2);
    expect(await idsAt('/upload')).toEqual(ids);
    expect((await server.api('GET', `/proposals/${Math.min(...ids)}/diff`)).body).toContain('+new');
  });
});
