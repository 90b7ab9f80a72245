import { z } from 'zod';
import { readText, type Answer, type Item } from '../client';
import type { Page } from '../core/api/contract';
import {
  clip,
  countFitting,
  cursor,
  fittingPage,
  id,
  lines,
  READ_ONLY,
  tool,
  version,
  type Get,
  type Tool,
} from './tool';

const LINES_AT_ONCE = 1000;
const LONGEST_LINE = 2000;
const LONGEST_PATCH = 16_000;

const path = z.string().optional().describe('A directory or a file. Default: /');

function showEntry({ name, type, size }: Item<'GET /tree'>): string {
  return type === 'tree' ? `${name}/` : `${name}  (${type === 'file' ? `${size} bytes` : type})`;
}

/** With context, each match is a block of its own. */
function showMatch({ path, line, text, before, after = [] }: Item<'GET /search'>): string {
  if (!before) return `${path}:${line}: ${text}`;
  const numbered = [...before, text, ...after].map((one, index) => `${line - before.length + index}\t${one}`);
  return `${path}:${line}\n${numbered.join('\n')}\n`;
}

const clipPatch = (patch = ''): string => clip(patch, LONGEST_PATCH, '; see the rest with read_file');

function showChange({ path, oldPath, status, additions, deletions, binary, patch }: Item<'GET /diff'>): string {
  const head = `${status} ${oldPath ? `${oldPath} -> ` : ''}${path}  (${binary ? 'binary' : `+${additions} -${deletions}`})`;
  return lines(head, clipPatch(patch));
}

function showBlame({ first, last, commit, requester, author, proposalId, subject }: Item<'GET /blame'>): string {
  const by = `${requester ?? author.name}${proposalId ? `, proposal ${proposalId}` : ''}`;
  return `${first}-${last}  ${commit}  ${author.date.slice(0, 10)}  ${by}: ${clip(subject, 200)}`;
}

export const READ_TOOLS: Record<string, Tool> = {
  list_files: tool({
    description: 'List one directory of the monorepo. Names that end in / are directories.',
    hints: READ_ONLY,
    input: z.strictObject({ path: path.describe('Such as /services/api. Default: /'), ...version, cursor }),
    async run({ api }, query) {
      const get: Get<Answer<'GET /tree'>> = (limit) => api.call('GET /tree', { query: { ...query, limit } });
      const { page, listing } = await fittingPage(500, get, showEntry, 'It is empty.');
      const items = page.items.map(({ name, type, size }) => ({ name, type, size }));
      const { commit, next } = page;
      return { text: `${query.path ?? '/'} at commit ${commit}\n${listing}`, facts: { commit, items, next } };
    },
  }),

  read_file: tool({
    description: 'Read a text file. Each line comes after its number and a tab, which are not part of the file.',
    hints: READ_ONLY,
    input: z.strictObject({
      path: z.string().describe('From the root, such as /services/api/main.ts'),
      lines: z.string().optional().describe('Such as 10-80, or 200- for the rest. Default: from the start.'),
      ...version,
    }),
    async run({ api }, { lines: asked = '1-', ...query }) {
      const first = parseInt(asked, 10);
      const range = /^\d+-$/.test(asked) ? `${asked}${first + LINES_AT_ONCE - 1}` : asked;
      const answer = await api.open('GET /blob', { query: { ...query, lines: range } });
      const [commit, total] = [answer.headers.get('Trunkline-Commit'), Number(answer.headers.get('Trunkline-Lines'))];
      const read = (await readText(answer)).match(/[^\n]*\n|[^\n]+/g) ?? [];
      const texts = read.map((line) => clip(line.replace(/\r?\n$/, ''), LONGEST_LINE));
      const numbered = texts.map((text, index) => `${first + index}\t${text}`);
      const count = countFitting(numbered);
      const last = first + count - 1;
      const next = count > 0 && last < total ? `${last + 1}-` : null;
      const which = count > 0 ? `lines ${first}-${last} of ${total}` : `no line from ${first} on; it has ${total}`;
      return {
        text: lines(
          `${query.path} at commit ${commit}, ${which}`,
          numbered.slice(0, count).join('\n'),
          next && `For the rest, call again with lines: "${next}"`,
        ),
        facts: { commit, first, last, total, text: texts.slice(0, count).join('\n'), next },
      };
    },
  }),

  search: tool({
    description: "Find lines in the monorepo's text files, as grep does.",
    hints: READ_ONLY,
    input: z.strictObject({
      query: z.string().describe('One line of exact text, unless regex is true.'),
      path,
      glob: z.string().optional().describe('Only these files below path, such as *.ts or src/**/*.{c,h}'),
      regex: z.boolean().optional().describe('The query is a Perl-compatible pattern.'),
      ignoreCase: z.boolean().optional(),
      context: z.int().min(0).max(10).optional().describe('Lines to show around each match.'),
      ...version,
      cursor,
    }),
    async run({ api }, { query: q, ...query }) {
      const get: Get<Answer<'GET /search'>> = (limit) => api.call('GET /search', { query: { q, ...query, limit } });
      const looksLikePattern = !query.regex && /[|\\]|\.[*+]/.test(q);
      const none = `No match.${looksLikePattern ? ' If the query is a pattern, set regex: true.' : ''}`;
      const { page, listing } = await fittingPage(100, get, showMatch, none);
      return { text: `Searched commit ${page.commit}\n${listing}`, facts: page };
    },
  }),

  history: tool({
    description:
      'List the commits that changed a path, newest first. With blame, say who last changed each line of a file.',
    hints: READ_ONLY,
    input: z.strictObject({
      path,
      blame: z.string().optional().describe('The lines to blame, such as 10-80, or 1- for all.'),
      ...version,
      cursor,
    }),
    async run({ api }, { blame, path = '/', ...query }) {
      if (blame) {
        const get: Get<Answer<'GET /blame'>> = (limit) =>
          api.call('GET /blame', { query: { ...query, path, lines: blame, limit } });
        const { page, listing } = await fittingPage(50, get, showBlame, 'The file has no such lines.');
        return { text: `${path} at commit ${page.commit}\n${listing}`, facts: page };
      }
      const get: Get<Page<Record<string, string>> & { commit: string }> = async (limit) => {
        const { commit, items, next } = await api.call('GET /log', { query: { ...query, path, limit } });
        const brief = items.map(({ id, author, subject }) => ({
          commit: id,
          date: author.date,
          author: author.name,
          subject: clip(subject, 200),
        }));
        return { commit, items: brief, next };
      };
      const { page, listing } = await fittingPage(
        20,
        get,
        (one) => Object.values(one).join('  '),
        'No commit changed it.',
      );
      return { text: `${path} up to commit ${page.commit}\n${listing}`, facts: page };
    },
  }),

  diff: tool({
    description: 'Show the patch of a proposal, of one commit, or from one commit to another.',
    hints: READ_ONLY,
    input: z.strictObject({
      proposal: id.optional(),
      commit: z.string().optional().describe("A full commit id. Default: the proposal's whole change, or main."),
      from: z.string().optional().describe("The commit to compare with. Default: the commit's parent."),
      path,
      summary: z.boolean().optional().describe('Only list the files.'),
      cursor,
    }),
    async run({ api }, { commit, from, summary, ...rest }) {
      const get: Get<Answer<'GET /diff'> & { message?: string }> = async (limit) => {
        const query = { ...rest, patch: !summary, limit };
        if (!commit || from) return api.call('GET /diff', { query: { ...query, from, to: commit } });
        const { commit: made, ...changes } = await api.call('GET /commits/:id', { params: { id: commit }, query });
        return { ...changes, from: made.parents[0] ?? null, to: made.id, message: clip(made.message, 2000) };
      };
      const { page, listing } = await fittingPage(summary ? 200 : 30, get, showChange, 'No file differs.');
      const items = page.items.map(({ path, oldPath, status, additions, deletions, binary, patch }) => {
        return { path, oldPath, status, additions, deletions, binary, patch: patch && clipPatch(patch) };
      });
      const head = `From ${page.from ?? 'nothing'} to commit ${page.to}. Files changed: ${page.total}`;
      return { text: lines(head, page.message, listing), facts: { ...page, items } };
    },
  }),
};
