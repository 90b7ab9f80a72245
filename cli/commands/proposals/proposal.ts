import { Option, type Command } from 'commander';
import { PROPOSAL_STATES } from '../../../core/proposals/rules';
import { refusalLines } from '../../../core/refusal';
import { oneLine } from '../../../core/text';
import { UserError } from '../../../core/user-error';
import type { ProposalDocument } from '../../../gateway/api/proposals/document';
import type { DetailDocument, PreviewDocument } from '../../../gateway/api/proposals/reading';
import type { Page } from '../../../gateway/api/route';
import type { Api } from '../../client/api';
import {
  clientCommand,
  collect,
  connect,
  fields,
  print,
  table,
  wholeNumber,
  type ClientFlags,
} from '../../client/command';
import { examples, withMore } from '../../client/format';
import { missingLines, printPreview, proposalId } from './describe';

interface ListFlags extends ClientFlags {
  state: string;
  owner?: string;
  limit: number;
  cursor?: string;
}

interface HeadFlags extends ClientFlags {
  head?: string;
}

interface ReviewFlags extends HeadFlags {
  approve?: true;
  requestChanges?: true;
  comment?: string;
}

export function addProposalCommand(program: Command): void {
  const proposal = program
    .command('proposal')
    .description('list, read, review, preview and close proposals')
    .addHelpText('after', examples('proposal list', 'proposal show 12'));
  const forOne = (name: string, description: string, flags = ''): Command =>
    clientCommand(proposal, name, description)
      .addArgument(proposalId())
      .addHelpText('after', examples(`proposal ${name} 12 ${flags}`.trim()));

  clientCommand(proposal, 'list [path]', 'list the proposals at or below a directory, newest first')
    .addOption(
      new Option('--state <state>', 'only those in this state')
        .choices(['active', ...PROPOSAL_STATES, 'all'])
        .default('active'),
    )
    .option('--owner <name>', "only this token's")
    .option('--limit <count>', 'how many to show', wholeNumber, 50)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('proposal list /docs --state blocked'))
    .action(list);
  forOne('show', 'show a proposal, what it still needs, and its diff')
    .option('--no-diff', 'leave the diff out')
    .action(show);
  forOne('preview', 'show what integrating it would do now, and change nothing').action(showPreview);
  forOne('review', 'approve a head, or request changes to it', '--approve --head 4be8c65')
    .addOption(new Option('--approve', 'approve it').conflicts('requestChanges'))
    .option('--request-changes', 'block it until its head changes, or you approve')
    .option('--comment <text>', 'say why')
    .option('--head <commit>', 'the head that you read, so that a later push is not taken for it')
    .action(review);
  forOne('provenance', 'record how your agent made the head', '--model my-model --task "Fix the retry loop"')
    .requiredOption('--model <name>', 'the model that wrote it')
    .requiredOption('--task <text>', 'what it was asked to do')
    .option('--check <text>', 'a check that it ran; may be repeated', collect)
    .option('--head <commit>', 'the head that this is about')
    .action(async (id: number, flags: HeadFlags & { model: string; task: string; check?: string[] }) => {
      const api = connect(flags);
      const body = { head: await headOf(api, id, flags), model: flags.model, task: flags.task, checks: flags.check };
      const recorded = await api.post<ProposalDocument>(`/proposals/${id}/provenance`, body);
      print(flags, recorded, () => `Recorded the provenance of ${body.head}.`);
    });
  forOne('close', 'withdraw a proposal').action(async (id: number, flags: ClientFlags) => {
    print(flags, await connect(flags).post(`/proposals/${id}/close`), () => `Closed proposal ${id}.`);
  });
}

export async function showPreview(id: number, flags: ClientFlags): Promise<void> {
  printPreview(flags, id, await connect(flags).get<PreviewDocument>(`/proposals/${id}/preview`));
}

async function list(path: string | undefined, flags: ListFlags): Promise<void> {
  const { state, owner, limit, cursor } = flags;
  const query = { path, state: state === 'all' ? undefined : state, owner, limit, cursor };
  const page = await connect(flags).get<Page<ProposalDocument>>('/proposals', query);
  const listing = table(page.items, {
    id: (item) => item.id,
    state: (item) => item.state,
    needs: (item) => item.refusal?.code ?? ([...new Set(item.missing.map(({ kind }) => kind))].join(', ') || undefined),
    owner: (item) => item.owner,
    path: (item) => item.path,
    title: (item) => item.title,
  });
  print(flags, page, () => withMore(page, listing));
}

/** The server's own record of the head, if it begins as given. Otherwise the server refuses what was given. */
async function headOf(api: Api, id: number, { head = '' }: HeadFlags): Promise<string> {
  const now = (await api.get<ProposalDocument>(`/proposals/${id}`)).head;
  return now.startsWith(head) ? now : head.padEnd(now.length, '0');
}

async function review(id: number, flags: ReviewFlags, command: Command): Promise<void> {
  if (!flags.approve && !flags.requestChanges) command.error('error: give --approve or --request-changes');
  const api = connect(flags);
  const head = await headOf(api, id, flags);
  const body = { head, decision: flags.approve ? 'approve' : 'request-changes', comment: flags.comment };
  const reviewed = await api.post<ProposalDocument>(`/proposals/${id}/reviews`, body);
  print(flags, reviewed, () => `${flags.approve ? 'Approved' : 'Requested changes to'} proposal ${id} at ${head}.`);
}

async function show(id: number, flags: ClientFlags & { diff: boolean }): Promise<void> {
  const api = connect(flags);
  const proposal = await api.get<DetailDocument>(`/proposals/${id}`);
  print(flags, proposal, describe);
  if (flags.json || !flags.diff || proposal.state === 'closed') return;
  console.log();
  const diff = await api.open('GET', `/proposals/${id}/diff`);
  try {
    // An escape sequence or a bare carriage return in a file could hide lines from its reviewer.
    for await (const chunk of diff.setEncoding('utf8') as AsyncIterable<string>) {
      process.stdout.write(chunk.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\ufffd'));
    }
  } catch {
    throw new UserError('The diff was cut short.');
  }
}

function describe(proposal: DetailDocument): string {
  const { id, title, state, path, owner, topic, head, missing, refusal, provenance } = proposal;
  const facts = fields({
    proposal: id,
    title,
    state,
    path,
    owner,
    topic,
    head,
    commits: proposal.commits.length,
    operation: proposal.operationId,
    'landed commit': proposal.landedCommit,
    provenance: provenance && [provenance.model, provenance.task, ...provenance.checks].join('; '),
  });
  const reviews = proposal.reviews.map(({ reviewer, decision, comment, head: reviewed }) =>
    oneLine(
      `${reviewer}: ${decision}${reviewed === head ? '' : ' (of an earlier head)'}${comment ? `: ${comment}` : ''}`,
    ),
  );
  const needs = state === 'blocked' ? ['It needs:', ...missingLines(missing)] : [];
  const parts = [[facts], reviews, needs, refusal ? refusalLines(refusal) : []];
  return parts.flatMap((lines) => lines.join('\n') || []).join('\n\n');
}
