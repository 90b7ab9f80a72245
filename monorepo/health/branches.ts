import type { Finding } from '../../core/health';
import { BRANCHES } from '../../core/mounts';
import { printable } from '../../core/text';
import type { Snapshot } from '../../db/health';
import type { ObjectStore } from '../../git/store';

/** Each branch has its record. A protected one is where its last landing left it, and has all its earlier tips. */
export async function checkBranchRows(store: ObjectStore, { refs, mounts, branches }: Snapshot): Promise<Finding[]> {
  const records = new Map(branches.map((branch) => [`${branch.ref} ${branch.path}`, branch]));
  const mounted = new Set(mounts.map(({ path }) => path));
  const findings: Finding[] = [];
  for (const { path, name, id } of refs.filter((ref) => ref.name.startsWith(BRANCHES) && !mounted.has(ref.path))) {
    const report = (code: Finding['code'], fault: string): unknown =>
      findings.push({ code, path, message: `${printable(name)} at ${path} ${fault}.` });
    const record = records.get(`${name} ${path}`);
    if (!record) report('ROW_WRONG', 'has no record of its owner');
    if (!record?.startRoot) continue;
    if (!record.tips.includes(id)) report('ROW_WRONG', `is protected, and no landing moved it to ${id}`);
    const revisions = [...record.tips, `^${id}`].join('\n');
    const lost = (await store.tryGit(['rev-list', '--max-count=1', '--stdin'], {}, revisions)).stdout.toString().trim();
    if (lost) report('HISTORY_REWRITTEN', `is protected, and has lost the commit ${lost}`);
  }
  return findings;
}
