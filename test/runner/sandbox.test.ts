import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unconfined, wrapped } from '../../runner/sandbox';
import { Clone, scratch, until } from '../support';
import { confined, runIn, sleeper, workspace } from './support';

const sandbox = confined();

/** Files that anyone may read and run, so that only the sandbox can keep them from a run. */
function tree(files: Record<string, string>) {
  const { dir } = new Clone(scratch('host'));
  chmodSync(dir, 0o755);
  new Clone(dir).write(files);
  for (const name of Object.keys(files)) chmodSync(join(dir, name), 0o777);
  return dir;
}

async function withVariables<T>(variables: Record<string, string>, work: () => Promise<T>) {
  const replaced = jest.replaceProperty(process, 'env', { ...process.env, ...variables });
  return work().finally(() => replaced.restore());
}

describe.each([
  ['bubblewrap', () => sandbox],
  ['--wrap', () => wrapped('env WRAPPED=1')],
  ['--unconfined', () => unconfined],
])('under %s', (_, makeBox) => {
  const box = makeBox();

  test('a command gives its exit code, and its output and errors in order', async () => {
    const ran = await runIn(box, 'echo one; echo "t w o" >&2; cat; echo three; exit 7');

    expect(ran).toEqual({ outcome: 'exited', exitCode: 7, output: 'one\nt w o\nthree\n' });
  });

  test('it runs in its directory, even one that the change deleted', async () => {
    const where = workspace();
    await runIn(box, 'echo here > made', { where, path: "/-app/it's $(odd)" });

    expect(readFileSync(join(where.checkout, "-app/it's $(odd)/made"), 'utf8')).toBe('here\n');
  });

  test('a command that a signal ends has failed', async () => {
    expect(await runIn(box, 'kill -KILL $$')).toMatchObject({ outcome: 'exited', exitCode: 137 });
  });

  test('a timeout ends it and its forks, even if they ignore signals', async () => {
    const sleep = sleeper();
    const ran = await runIn(box, `trap '' TERM; ${sleep.command} & ${sleep.command}`, { timeoutSeconds: 0.3 });

    expect(ran.outcome).toBe('timeout');
    await until(() => sleep.count() === 0);
  });

  test('stopping it ends its forks', async () => {
    const [sleep, stop] = [sleeper(), new AbortController()];
    const running = runIn(box, `${sleep.command} & ${sleep.command}`, { signal: stop.signal });
    await until(() => sleep.count() === 2);
    stop.abort();
    await running;

    await until(() => sleep.count() === 0);
  });

  test("it does not get the runner's token from the environment", async () => {
    const { output } = await withVariables({ TRUNKLINE_TOKEN: 'the-token' }, () => runIn(makeBox(), 'env'));

    expect(output).toContain('TRUNKLINE_CHECKOUT=');
    expect(output).not.toContain('the-token');
  });
});

test.each([
  ['a wrapper that fails', wrapped('echo no such image >&2; exit 125;'), 'no such image'],
  ['a wrapper that passes no input', wrapped('</dev/null'), 'Docker needs -i'],
  ['a bubblewrap that fails', confined({ program: '/bin/false' }), 'did not start'],
])('%s loses the run, and does not fail the check', async (_, box, reason) => {
  expect(await runIn(box, 'true')).toEqual({ outcome: 'lost', reason: expect.stringContaining(reason), output: '' });
});

test('a fork in a session of its own ends with the run', async () => {
  const [sleep, where] = [sleeper(), workspace()];
  const running = runIn(sandbox, `setsid ${sleep.command} & until [ -e done ]; do sleep 0.02; done`, { where });
  await until(() => sleep.count() === 1);
  writeFileSync(join(where.checkout, 'done'), '');

  expect(await running).toMatchObject({ outcome: 'exited', exitCode: 0 });
  await until(() => sleep.count() === 0);
});

test('a run can write its checkout and its scratch directories, and nothing else', async () => {
  const shown = tree({ file: 'as it was' });
  chmodSync(shown, 0o777);
  const places = `. "$HOME" /tmp /dev/shm / /dev /etc /usr/bin ${shown}`;
  const attempt = `for place in ${places}; do test -w "$place" && echo "$place"; done; echo x >${shown}/new`;
  const { output } = await runIn(confined({ exposed: [shown] }), attempt);

  expect(output).toMatch(/^\.\n\/scratch\n\/tmp\n\/dev\/shm\n[^\n]*Read-only file system\n$/);
  expect(readdirSync(shown)).toEqual(['file']);
});

test('a run is never root, and has no capabilities', async () => {
  const { output } = await runIn(sandbox, 'id -u; grep -E "^(CapPrm|CapEff|NoNewPrivs)" /proc/self/status');

  expect(output).toMatch(/^[1-9]\d*\nCapPrm:\t0+\nCapEff:\t0+\nNoNewPrivs:\t1\n$/);
});

test('a directory that the change made a symbolic link leads nowhere on the host', async () => {
  const [where, outside] = [workspace(), tree({})];
  chmodSync(outside, 0o777);
  symlinkSync(outside, join(where.checkout, 'app'));

  expect(await runIn(sandbox, 'touch made', { where, path: '/app/web' })).toMatchObject({ exitCode: 1 });
  expect(readdirSync(outside)).toEqual([]);
});

test('a run sees neither the files nor the processes of another', async () => {
  const [sleep, where, stop] = [sleeper(), workspace(), new AbortController()];
  const other = runIn(sandbox, `touch mine ~/mine /tmp/mine; ${sleep.command}`, { where, signal: stop.signal });
  await until(() => sleep.count() === 1);
  const look = `ls mine ~/mine /tmp/mine ${where.checkout}/mine 2>/dev/null; cat /proc/[0-9]*/comm`;
  const { output } = await runIn(sandbox, look);
  stop.abort();
  await other;

  expect(existsSync(join(where.checkout, 'mine'))).toBe(true);
  expect(output).toContain('sh\n');
  expect(output).not.toMatch(/mine|sleep/);
});

test('a toolchain under the home works, and the rest of the home is unseen', async () => {
  const home = tree({
    '.nvm/v1/lib/node_modules/tool/cli.sh': '#!/bin/sh\necho tool works',
    'sdk/bin/linked': '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/words"',
    'sdk/lib/words': 'linked works\n',
    '.local/share/keyring': 'secret',
    '.git-credentials': 'secret',
    'project/.trunkline/admin-token': 'secret',
    'project/bin/script': '',
  });
  for (const bin of ['.nvm/v1/bin', '.local/bin']) mkdirSync(join(home, bin));
  symlinkSync('../lib/node_modules/tool/cli.sh', join(home, '.nvm/v1/bin/tool'));
  symlinkSync(join(home, 'sdk/bin/linked'), join(home, '.local/bin/linked'));
  const PATH = [...['.nvm/v1/bin', '.local/bin', 'project/bin', ''].map((bin) => join(home, bin)), process.env.PATH];

  const { output } = await withVariables({ PATH: PATH.join(':') }, () =>
    runIn(
      confined({ hidden: [home] }),
      `tool; linked; npm --version >/dev/null && echo npm works; grep -r secret ${home}`,
    ),
  );

  expect(output).toBe('tool works\nlinked works\nnpm works\n');
});

test("the server's data is unseen inside a directory that is shown, by any name, even if it is made later", async () => {
  const project = tree({ readme: 'shown\n' });
  const alias = join(scratch('links'), 'alias');
  symlinkSync(project, alias);
  const box = confined({ exposed: [project, alias], hidden: [join(project, 'data')] });
  new Clone(project).write({ 'data/admin-token': 'secret\n' });

  const { output } = await runIn(box, `grep -rh . ${project}/ ${alias}/`);

  expect(output).toBe('shown\nshown\n');
});
