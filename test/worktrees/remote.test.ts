import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { contentOf, TRACK, useGitLfs } from '../lfs/support';
import { GITS, newAccount, noise, run, useGit, type Clone } from '../support';
import { read, refused, useWorktrees } from './support';

useGitLfs();

describe.each(GITS)('with %s', (git) => {
  useGit(git);
  const { server, create } = useWorktrees({ tokens: { one: {}, two: {} } });

  async function gitAs(token: string | undefined, tree: Clone, args: string[], env = {}) {
    const result = await tree.run(args, { env: { ...env, ...(token && { TRUNKLINE_TOKEN: server.secret(token) }) } });
    expect(result).toMatchObject({ ok: true });
    return result;
  }

  async function pusherOf({ stderr }: { stderr: string }) {
    return (await server.api('GET', `/operations/${/operation (\w+)/.exec(stderr)[1]}`)).body.requester;
  }

  test('plain git pushes and pulls with the token of the agent that runs it', async () => {
    await server.seed('/shared', { 'a.txt': 'a' });
    const [first, second] = [await create('/shared', 'Fix-alias'), await create('/shared', 'second')];
    // A helper of the account that would give the first agent's token to the second.
    const account = newAccount();
    await first.run(['config', '--global', 'credential.helper', 'store'], { env: account });
    await first.commit({ 'first.txt': '1' });
    await second.commit({ 'second.txt': '2' });

    expect(await pusherOf(await gitAs('one', first, ['push'], account))).toBe('one');
    await gitAs('two', second, ['pull'], account);
    expect(await pusherOf(await gitAs('two', second, ['push'], account))).toBe('two');

    expect(read(second, 'first.txt')).toBe('1');
    expect(existsSync(join(account.HOME, '.git-credentials'))).toBe(false);
    expect(await first.git('config', '--list')).not.toContain(server.secret('one'));

    expect(await first.run(['pull'], { env: account })).toMatchObject({ ok: false });
    const input = `url=${server.url}\nusername=git\npassword=${server.secret('one')}\n\n`;
    await run('git', ['credential', 'approve'], { cwd: account.HOME, env: account, input });
    await gitAs(undefined, first, ['pull'], account);

    expect(await first.post('archive')).toMatchObject({ status: 200 });
    expect(await second.git('config', '--list')).not.toContain('branch.Fix-alias');
  });

  test('LFS files have their content, are not modified, and follow an update', async () => {
    const [before, after, mine] = [noise(200_000), noise(200_000), noise(5000)];
    const clone = await server.seed('/art', { ...TRACK, 'hero.bin': before, 'empty.bin': '' });
    const tree = await create('/art');
    expect(contentOf(tree, 'hero.bin').equals(before)).toBe(true);
    expect(await tree.git('status', '--porcelain')).toBe('');

    tree.write({ 'hero.bin': null });
    await tree.run(['checkout', 'hero.bin'], { env: { GIT_LFS_SKIP_SMUDGE: '1' } });
    expect((await tree.show()).status).toMatchObject({ modified: 0 });
    await gitAs('one', tree, ['lfs', 'pull']);
    expect(contentOf(tree, 'hero.bin').equals(before)).toBe(true);
    tree.write({ 'hero.bin': before });
    expect((await tree.show()).status).toMatchObject({ modified: 0 });

    await tree.commit({ 'mine.bin': mine });
    await clone.commitAndPush({ 'hero.bin': after });
    expect(await tree.post('update')).toMatchObject({ status: 200 });
    expect(contentOf(tree, 'hero.bin').equals(after)).toBe(true);

    await gitAs('one', tree, ['push']);
    expect(contentOf(await server.clone('/art'), 'mine.bin').equals(mine)).toBe(true);
    expect(await tree.post('archive')).toMatchObject({ status: 200 });
  });

  test('a changed LFS file is work, and --force saves its content', async () => {
    const [kept, edited, added] = [noise(3000), noise(3000), noise(3000)];
    await server.seed('/sound', { ...TRACK, 'kept.bin': kept, 'edited.bin': noise(3000) });
    const tree = await create('/sound');
    tree.write({ 'edited.bin': edited, 'new/added.bin': added });

    expect(await tree.post('archive')).toMatchObject(refused(409, 'UNSAVED_WORK', 'modified files (edited.bin)'));
    const { body } = await tree.post('archive', { force: true });
    const restored = await run('sh', ['-c', body.saved.restore], { env: { TRUNKLINE_TOKEN: server.secret('one') } });

    expect(restored).toMatchObject({ ok: true });
    const contents = ['kept.bin', 'edited.bin', 'new/added.bin'].map((name) => readFileSync(join(tree.dir, name)));
    expect(Buffer.concat(contents).equals(Buffer.concat([kept, edited, added]))).toBe(true);
    expect(await tree.git('show', `${body.saved.ref}:kept.bin`)).toContain('size 3000');
  });
});
