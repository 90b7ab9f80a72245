import { Argument, Option, type Command } from 'commander';
import type { Answer, Item, Query } from '../../../client';
import { PROPOSAL_STATES } from '../../../core/proposals/rules';
import { refusalLines } from '../../../core/refusal';
import { EXIT } from '../../../core/refusal-codes';
import { oneLine } from '../../../core/text';
import { clientCommand, collect, connect, print, wholeNumber, type Api, type ClientFlags } from '../../client/command';
import { examples, fields, table, withMore } from '../../client/format';
import { addRevisionCommands, printPatch } from './revisions';

type ListQuery = Query<'GET /proposals'>;
type ListFlags = ClientFlags & Omit<ListQuery, 'state'> & { state: ListQuery['state'] | 'all' };

type HeadFlags = ClientFlags & { head?: string };
type ReviewFlags = HeadFlags & { approve?: true; requestChanges?: true; hold?: true; base?: string; comment?: string };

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
    .option('--request-changes', 'block it until this change is altered, or you approve')
    .addOption(
      new Option('--hold', 'request changes, and block it whatever is pushed')
        .implies({ requestChanges: true })
        .conflicts('approve'),
    )
    .option('--comment <text>', 'say why')
    .option('--head <commit>', 'the head that you read, so that a later push is not taken for it')
    .option('--base <commit>', 'the base that you read it from, which `proposal diff` names')
    .action(review);
  addRevisionCommands(forOne);
  forOne('provenance', 'record how your agent made the head', '--model my-model --task "Fix the retry loop"')
    .requiredOption('--model <name>', 'the model that wrote it')
    .requiredOption('--task <text>', 'what it was asked to do')
    .option('--check <text>', 'a check that it ran; may be repeated', collect)
    .option('--head <commit>', 'the head that this is about')
    .action(async (id: number, flags: HeadFlags & { model: string; task: string; check?: string[] }) => {
      const api = connect(flags);
      const body = { head: await headOf(api, id, flags), model: flags.model, task: flags.task, checks: flags.check };
      const recorded = await api.call('POST /proposals/:id/provenance', { params: { id }, body });
      print(flags, recorded, () => `Recorded the provenance of ${body.head}.`);
    });
  forOne('close', 'withdraw a proposal').action(async (id: number, flags: ClientFlags) => {
    const closed = await connect(flags).call('POST /proposals/:id/close', { params: { id } });
    print(flags, closed, () => `Closed proposal ${id}.`);
  });
}

async function list(path: string | undefined, flags: ListFlags): Promise<void> {
  const { state, owner, limit, cursor } = flags;
  const query = { path, state: state === 'all' ? undefined : state, owner, limit, cursor };
  const page = await connect(flags).call('GET /proposals', { query });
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

/** Completes an abbreviated --head. One that is not the proposal's is padded to full length, for the server to refuse. */
async function headOf(api: Api, id: number, { head = '' }: HeadFlags): Promise<string> {
  const now = (await api.call('GET /proposals/:id', { params: { id } })).head;
  return now.startsWith(head) ? now : head.padEnd(now.length, '0');
}

async function review(id: number, flags: ReviewFlags, command: Command): Promise<void> {
  if (!flags.approve && !flags.requestChanges) command.error('error: give --approve or --request-changes');
  const api = connect(flags);
  const head = await headOf(api, id, flags);
  const { base, hold, comment } = flags;
  const body = { head, base, decision: flags.approve ? 'approve' : 'request-changes', hold, comment } as const;
  const reviewed = await api.call('POST /proposals/:id/reviews', { params: { id }, body });
  print(flags, reviewed, () => `${flags.approve ? 'Approved' : 'Requested changes to'} proposal ${id} at ${head}.`);
}

async function show(id: number, flags: ClientFlags & { diff: boolean }): Promise<void> {
  const api = connect(flags);
  const proposal = await api.call('GET /proposals/:id', { params: { id } });
  print(flags, proposal, describe);
  if (flags.json || !flags.diff || proposal.state === 'closed') return;
  console.log();
  await printPatch(await api.open('GET /proposals/:id/diff', { params: { id } }));
}

function describe(proposal: Answer<'GET /proposals/:id'>): string {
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

export const proposalId = (): Argument => new Argument('<id>', "the proposal's number").argParser(wholeNumber);

export function missingLines(missing: Item<'GET /proposals'>['missing']): string[] {
  return missing.flatMap(({ message, hint }) => [`  ${oneLine(message)}`, `      ${hint}`]);
}

export async function showPreview(id: number, flags: ClientFlags): Promise<void> {
  const preview = await connect(flags).call('GET /proposals/:id/preview', { params: { id } });
  const { outcome, tree, missing, refusal, warnings } = preview;
  const lines = {
    lands: [`Proposal ${id} would land, giving the tree ${tree}.`],
    present: [`main already has the head of proposal ${id}.`],
    blocked: [`Proposal ${id} merges cleanly, and still needs:`, ...missingLines(missing)],
    refused: refusal ? refusalLines(refusal) : [],
  }[outcome];
  print(flags, preview, () => [...lines, ...warnings].join('\n'));
  process.exitCode = { lands: EXIT.done, present: EXIT.done, blocked: EXIT.blocked, refused: EXIT.refused }[outcome];
}
