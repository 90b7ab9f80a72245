import { z } from 'zod';
import { showPath } from '../../../core/reads';
import { refusal } from '../../../core/refusal';
import { fromBytes, printable } from '../../../core/text';
import { entriesOf, kindOf, readTree } from '../../../git/tree';
import { Problem } from '../../problem';
import { pageQuery, route } from '../route';
import { locate, placeQuery, requireEntry, shownPath, WRONG_CURSOR } from './locate';

const entrySchema = z.object({
  name: z.string(),
  ...shownPath,
  type: z.enum(['tree', 'file', 'symlink', 'submodule']),
  mode: z.string(),
  id: z.string(),
  size: z.int().optional().describe('In bytes, for a file or a symlink.'),
});

export const treeRoute = route({
  method: 'GET',
  path: '/tree',
  summary: "List a directory, in Git's order",
  access: 'read',
  query: z.strictObject({
    ...placeQuery,
    ...pageQuery,
    cursor: z
      .string()
      .regex(/^[0-9a-f]{40}-\d{1,9}$/, WRONG_CURSOR)
      .optional(),
  }),
  response: z.object({ commit: z.string(), id: z.string(), items: z.array(entrySchema), next: z.string().nullable() }),
  async handle(call) {
    const { store } = call.repo;
    const [pinned, offset = 0] = call.query.cursor?.split('-') ?? [];
    const place = await locate(call, pinned);
    const directory = await requireEntry(call, place);
    if (kindOf(directory) !== 'tree') {
      const message = `${printable(place.path)} is a ${kindOf(directory)}, not a directory.`;
      throw new Problem(refusal('NOT_A_DIRECTORY', message, 'Read a file with GET /api/v1/blob.'));
    }
    const entries = entriesOf(await readTree(store, directory.id));
    const end = Number(offset) + call.query.limit;
    const page = entries.slice(Number(offset), end);
    const blobs = page.filter((entry) => ['file', 'symlink'].includes(kindOf(entry)));
    const infos = await store.info(blobs.map(({ id }) => id));
    const sizes = new Map(blobs.map((entry, index) => [entry, infos[index]?.size]));
    const items = page.map((entry) => ({
      name: fromBytes(entry.name),
      ...showPath(`${place.path}/${entry.name}`),
      type: kindOf(entry),
      mode: entry.mode.padStart(6, '0'),
      id: entry.id,
      size: sizes.get(entry),
    }));
    const { commit } = place;
    return { commit, id: directory.id, items, next: end < entries.length ? `${commit}-${end}` : null };
  },
});
