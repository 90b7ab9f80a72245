import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { Clone, GITS, run, scratch, useGit } from '../support';
import { read, refused, useWorktrees } from './support';

const EVENTS =
  'reference-transaction post-index-change post-checkout pre-merge-commit prepare-commit-msg commit-msg post-merge';
/** Keys that name a program, by the endings that git gives such keys. A later git's new ones are tried too. */
const NAMES_A_PROGRAM =
  /(cmd|command|program|helper|hook|editor|pager|askpass|gitproxy|fsmonitor|external|textconv|difffilter|\.(driver|clean|smudge|process|uploadpack|receivepack))$/i;
const ONLY_LOOKS_SO = /^(advice|color|column)\.|cachetextconv/;

describe.each(GITS)('with %s', (git) => {
  useGit(git);
  const { checkout, create } = useWorktrees();

  /** A program that notes that it ran, and settings that name it wherever this git takes a program. */
  async function tripwire() {
    const tools = new Clone(scratch());
    const [program, settings] = [join(tools.dir, 'program'), join(tools.dir, 'settings')];
    const known = (await run('git', ['help', '--config'])).stdout.split('\n');
    const keys = known.filter((key) => NAMES_A_PROGRAM.test(key) && !ONLY_LOOKS_SO.test(key));
    expect(keys.length).toBeGreaterThan(25);
    const named = [...keys, 'filter.<x>.process', 'hook.<x>.command', 'lfs.extension.mine.clean']
      .flatMap((key) => ['mine', 'lfs', 'up'].map((name) => key.replace(/<.*>/, name)))
      .map((key) => key.replace(/^(\w+)\.(?:(.*)\.)?(\w+)$/, `[$1 "$2"]\n$3 = ${program}`).replace(' ""', ''));
    const events = EVENTS.split(' ').map((event) => `event = ${event}`);
    tools.write({
      program: `#!/bin/sh\necho "$(tr '\\0' ' ' < /proc/$PPID/cmdline): $*" >> ${tools.dir}/ran\n`,
      settings: [...new Set(named), '[hook "mine"]', ...events, 'enabled = true', ''].join('\n'),
      ran: '',
    });
    chmodSync(program, 0o755);
    return { settings, ran: () => read(tools, 'ran') };
  }

  test.each(['include.path', 'includeIf.gitdir:**/worktrees/**.path'])(
    'no program that is named through %s runs',
    async (include) => {
      const [repo, upstream, { settings, ran }] = [await checkout(), await checkout(), await tripwire()];
      await repo.commit({
        '.gitattributes': '*.txt filter=mine merge=mine diff=mine\n*.bin filter=lfs\n',
        'x.bin': '',
      });
      await repo.git('remote', 'add', 'up', upstream.dir);
      const [behind, ahead] = [await create(repo, 'behind'), await create(repo, 'ahead')];
      await behind.commit({ 'a.txt': 'behind' });
      await ahead.commit({ 'b.txt': 'ahead' });
      await repo.commit({ 'c.txt': 'main' });
      await repo.git('config', include, settings);

      const fetched = await create(repo, 'fetched', { base: 'up/main' });
      expect(fetched.answer.notes).toEqual([]);
      expect(await ahead.post('merge')).toMatchObject({ status: 200 });
      expect(await behind.post('update')).toMatchObject({ status: 200 });
      behind.write({ 'a.txt': 'unsaved', 'y.bin': 'large' });
      expect((await behind.show()).status).toMatchObject({ modified: 1, untracked: 1 });
      expect(await behind.post('archive')).toMatchObject(refused(409, 'UNSAVED_WORK'));
      expect(await behind.post('archive', { force: true })).toMatchObject({ status: 200 });
      expect(ran()).toBe('');

      await fetched.tryGit('-c', 'core.fsmonitor=false', 'branch', 'by-hand');
      if (git === 'the newest git') expect(ran()).toContain('committed');
      await fetched.tryGit('status');
      expect(ran()).toContain('status');
    },
  );

  test("no program that a submodule's settings name runs", async () => {
    const [repo, library, { settings, ran }] = [await checkout(), await checkout(), await tripwire()];
    await library.commit({ '.gitattributes': '*.txt filter=mine\n' });
    const tree = await create(repo);
    await tree.git('-c', 'protocol.file.allow=always', 'submodule', 'add', library.dir, 'lib');
    await tree.git('-C', 'lib', 'config', 'include.path', settings);
    // The same content with a new date, which git has to read to find unchanged.
    tree.write({ 'lib/a.txt': 'a\n' });

    expect(await tree.post('archive', { force: true })).toMatchObject({ status: 200 });
    expect(ran()).toBe('');
  });
});
