import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { refusal, RefusedError } from '../../core/refusal';
import { oneLine } from '../../core/text';
import { createOnce, messageOf, VERSION } from '../../runtime/files';

export const DUMP = 'database.dump';
const MANIFEST = 'manifest.json';
const SUMS = 'SHA256SUMS';

/** No part of a name begins with a dot, so a name cannot lead out of the directory. */
const SUM_LINE = /^([0-9a-f]{64}) {2}(\w[\w.-]*(?:\/\w[\w.-]*)*)$/;

const manifestSchema = z.object({
  format: z.literal(1),
  version: z.string(),
  /** The backup has every landing that was acknowledged before this. */
  startedAt: z.iso.datetime(),
  files: z.int(),
  bytes: z.int(),
  sumOfSums: z.string(),
});

export type Manifest = z.infer<typeof manifestSchema>;
/** SHA-256 sums by file name. */
export type Sums = Map<string, string>;

const sumOf = (text: string): string => createHash('sha256').update(text).digest('hex');

/** Call it last: the manifest is what makes a directory a backup. `sha256sum -c` reads the list of sums. */
export async function writeManifest(directory: string, sums: Sums, startedAt: Date, bytes: number): Promise<Manifest> {
  const list = [...sums].map(([name, sum]) => `${sum}  ${name}\n`).join('');
  await writeFile(join(directory, SUMS), list, { flush: true });
  const facts = { version: VERSION, startedAt: startedAt.toISOString(), files: sums.size, bytes };
  const manifest = { format: 1 as const, ...facts, sumOfSums: sumOf(list) };
  await createOnce(join(directory, MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
  return manifest;
}

export async function readManifest(directory: string): Promise<{ manifest: Manifest; sums: Sums }> {
  if (!existsSync(join(directory, MANIFEST))) {
    const message = `${directory} has no ${MANIFEST}: it is not a backup, or the backup never finished.`;
    throw new RefusedError(refusal('BACKUP_INCOMPLETE', message, 'Give a directory that `trunkline backup` finished.'));
  }
  const read = (name: string): Promise<string> =>
    readFile(join(directory, name), 'utf8').catch((error: unknown) => {
      throw damaged(directory, messageOf(error));
    });
  const manifest = manifestSchema.safeParse(await read(MANIFEST).then(parseOrNothing)).data;
  if (!manifest) throw damaged(directory, `${MANIFEST} is not one that Trunkline ${VERSION} can read`);
  const list = await read(SUMS);
  if (sumOf(list) !== manifest.sumOfSums) throw damaged(directory, `${SUMS} has changed`);
  const sums: Sums = new Map();
  for (const line of list.trimEnd().split('\n')) {
    const [, sum, name] = SUM_LINE.exec(line) ?? [];
    if (!sum || !name) throw damaged(directory, `${SUMS} has the line ${line}`);
    if (!existsSync(join(directory, name))) throw damaged(directory, `${name} is missing`);
    sums.set(name, sum);
  }
  return { manifest, sums };
}

function parseOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function damaged(directory: string, cause: string): RefusedError {
  const message = `The backup in ${directory} is damaged: ${oneLine(cause)}. Nothing was restored.`;
  return new RefusedError(refusal('BACKUP_DAMAGED', message, 'Restore from another copy, or from an earlier backup.'));
}
