import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { contentOf, TRACK } from '../lfs/support';
import {
  CLEAN_ENV,
  Clone,
  GITS,
  MAIN_JS,
  newAccount,
  noise,
  run,
  scratch,
  until,
  useGit,
  type RunOptions,
} from '../support';
import { useWorktrees } from '../worktrees/support';

/** Somebody with an account of their own, and no Trunkline variable. */
async function newUser() {
  const account = newAccount();
  const start = (program: string, args: string[], options: RunOptions = {}) =>
    run(program, args, { cwd: account.HOME, ...options, env: { ...account, ...options.env } });
  const trunkline = (args: string[], options?: RunOptions) => start(process.execPath, [MAIN_JS, ...args], options);
  const sh = async (script: string, options?: RunOptions) => {
    const result = await start('sh', ['-ec', script], options);
    expect(result).toMatchObject({ ok: true });
    return result.stdout + result.stderr;
  };
  const whoami = async (options?: RunOptions) =>
    JSON.parse((await trunkline(['whoami', '--json'], options)).stdout).name;
  await sh('git lfs install --skip-repo && git config --global credential.helper store');
  return { account, home: account.HOME, settings: account.GIT_CONFIG_GLOBAL, start, trunkline, sh, whoami };
}

describe.each(GITS)('with %s', (git) => {
  useGit(git);
  const { server, create } = useWorktrees({ tokens: { one: {}, two: {} } });
  const login = () => ['login', '--url', server.url, '--stdin'];
  const PUSH = 'git commit -q --allow-empty -m Work && git push origin HEAD:refs/for/main';
  const pusherOf = async (output: string) =>
    (await server.api('GET', `/operations/${/operation (\w+)/.exec(output)[1]}`)).body.requester;

  test('after login, git, git-lfs and trunkline work with no token in a URL, until logout', async () => {
    const { home, settings, start, trunkline, sh, whoami } = await newUser();
    const [secret, content] = [server.secret('one'), noise(5000)];
    const saved = await trunkline([...login(), '--json'], { input: `\ufeff${secret}\r\n` });
    const { name, tokenFile } = JSON.parse(saved.stdout);
    expect([name, statSync(tokenFile).mode & 0o777, await whoami()]).toEqual(['one', 0o600, 'one']);

    new Clone(join(home, 'files')).write({ ...TRACK, 'hero.bin': content });
    const output = await sh(`git clone ${server.url}/game/art.git && cp -a files/. art && cd art && git add .
      git commit -m Hero && git push origin HEAD:main && git lfs lock hero.bin && git lfs env
      cd .. && git clone ${server.url}/.git all`);

    expect(await pusherOf(output)).toBe('one');
    expect(contentOf(new Clone(join(home, 'all')), 'game/art/hero.bin').equals(content)).toBe(true);
    expect(saved.stdout + output + readFileSync(settings, 'utf8')).not.toContain(secret);
    expect(output).not.toContain('redirecting');
    expect(existsSync(join(home, '.git-credentials'))).toBe(false);

    const cwd = join(home, 'art');
    expect(await pusherOf(await sh(PUSH, { cwd, env: { TRUNKLINE_TOKEN: server.secret('two') } }))).toBe('two');

    expect(await trunkline(['logout'])).toMatchObject({ ok: true });
    expect([existsSync(tokenFile), (await start('git', ['fetch'], { cwd })).ok]).toEqual([false, false]);
    expect(readFileSync(settings, 'utf8')).not.toContain('trunkline');
  });

  test("a token in the URL beats the account's, until login --local moves it out", async () => {
    await server.seed('/old', { ...TRACK });
    const { home, trunkline, sh, whoami } = await newUser();
    await trunkline(login(), { input: server.secret('one') });
    await sh(`git clone ${server.url.replace('://', `://two:${server.secret('two')}@`)}/old.git`);
    const cwd = join(home, 'old');
    expect(await pusherOf(await sh(`echo 1 > a.bin && git add . && ${PUSH}`, { cwd }))).toBe('two');

    expect(await trunkline(['login', '--local'], { cwd })).toMatchObject({ ok: true });

    expect(readFileSync(join(cwd, '.git/config'), 'utf8')).not.toContain(server.secret('two'));
    expect(await pusherOf(await sh(`echo 2 > b.bin && git add . && ${PUSH}`, { cwd }))).toBe('two');
    expect([await whoami({ cwd }), await whoami()]).toEqual(['two', 'one']);
    await trunkline(['logout', '--local'], { cwd });
    expect(await pusherOf(await sh(PUSH, { cwd }))).toBe('one');
  });

  test('each managed worktree keeps a login of its own', async () => {
    await server.seed('/crew', { a: '' });
    const { trunkline, sh } = await newUser();
    const trees = { one: await create('/crew', 'one'), two: await create('/crew', 'two') };
    for (const [name, { dir }] of Object.entries(trees)) {
      await trunkline(['login', '--local', '--stdin'], { cwd: dir, input: server.secret(name) });
    }
    for (const [name, { dir }] of Object.entries(trees)) {
      expect(
        await pusherOf(await sh(`mkdir ${name} && cd ${name} && touch a && git add . && ${PUSH}`, { cwd: dir })),
      ).toBe(name);
    }
  });

  if (git === 'the newest git') return;

  test('a login that fails says why, and keeps the one before', async () => {
    const { trunkline, whoami } = await newUser();
    await trunkline(login(), { input: server.secret('one') });
    const attempts: [string[], string, string][] = [
      [login(), 'wrong', 'UNAUTHENTICATED'],
      [login(), '\n', 'No token was given'],
      [login(), 'two words', 'one word'],
      [['login'], '', '--stdin'],
      [[...login(), '--local'], server.secret('two'), 'run this in a clone'],
    ];
    for (const [args, input, cause] of attempts) {
      expect(await trunkline(args, { input })).toMatchObject({ ok: false, stderr: expect.stringContaining(cause) });
    }
    expect(await whoami()).toBe('one');
  });

  test('at a terminal, login asks for the token and does not show it', async () => {
    const { account, whoami } = await newUser();
    const command = `'${process.execPath}' '${MAIN_JS}' login --url ${server.url}`;
    const env = { ...CLEAN_ENV, ...account };
    const terminal = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], { env });
    let shown = '';
    terminal.stdout.on('data', (bytes) => (shown += bytes));
    await until(() => shown.includes(`Token for ${server.url}: `));

    terminal.stdin.write(`${server.secret('one')}\r`);

    expect(await once(terminal, 'close')).toEqual([0, null]);
    expect(shown).toContain('as one');
    expect(shown).not.toContain(server.secret('one'));
    expect(await whoami()).toBe('one');
  });

  test("the token goes to no other address, and its file's name is only a name", async () => {
    const { start, trunkline } = await newUser();
    const env = { XDG_CONFIG_HOME: join(scratch(), `it's $HOME; "quoted"`) };
    await trunkline(login(), { input: server.secret('one'), env });
    const answerFor = async (url: string) =>
      (await start('git', ['credential', 'fill'], { input: `url=${url}\n\n` })).stdout;

    expect(await answerFor(`${server.url}/a.git`)).toContain(`password=${server.secret('one')}\n`);
    expect(await answerFor('http://127.0.0.1:1/a.git')).toBe('');
  });
});
