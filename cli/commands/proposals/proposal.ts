import { Argument, Option, type Command } from 'commander';
import type { Answer, Item } from '../../../client';
import { refusalLines } from '../../../core/refusal';
import { EXIT } from '../../../core/refusal-codes';
import { oneLine } from '../../../core/text';
import { clientCommand, collect, connect, print, wholeNumber, type Api, type ClientFlags } from '../../client/command';
import { examples, fields } from '../../client/format';
import { addCommentCommands, describeThread } from './comments';
import { addInboxCommands } from './inbox';
import { addRevisionCommands, checkLines, printCommits, printPatch, reviewLines, stackLines } from './revisions';

type HeadFlags = ClientFlags & { head?: string };
type ReviewFlags = HeadFlags & { approve?: true; requestChanges?: true; hold?: true; base?: string; comment?: string };

export function addProposalCommand(program: Command): void {
  const proposal = program
    .command('proposal')
    .description('list, read, discuss, review and close proposals')
    .addHelpText('after', examples('proposal list', 'proposal show 12'));
  const forOne = (name: string, description: string, flags = ''): Command =>
    clientCommand(proposal, name, description)
      .addArgument(proposalId())
      .addHelpText('after', examples(`proposal ${name} 12 ${flags}`.trim()));

  addInboxCommands(proposal, forOne);
  forOne('show', 'show a proposal, what it still needs, its messages and its diff')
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
  addCommentCommands(proposal, forOne);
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
  forOne('adopt', "take over a proposal whose owner's token has ended")
    .option('--to <name>', "hand anyone's proposal to this token, which takes an admin")
    .action(async (id: number, flags: ClientFlags & { to?: string }) => {
      const adopted = await connect(flags).call('POST /proposals/:id/adopt', {
        params: { id },
        body: { owner: flags.to },
      });
      print(flags, adopted, ({ owner, reason }) => `Proposal ${id} belongs to ${owner}. ${oneLine(reason)}`);
    });
  forOne('close', 'withdraw a proposal').action(async (id: number, flags: ClientFlags) => {
    const closed = await connect(flags).call('POST /proposals/:id/close', { params: { id } });
    print(flags, closed, () => `Closed proposal ${id}.`);
  });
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
  const threads = await api.all('GET /proposals/:id/comments', { params: { id } });
  print(flags, { ...proposal, threads }, () => [describe(proposal), ...threads.map(describeThread)].join('\n\n'));
  if (flags.json || proposal.state === 'closed') return;
  await printCommits(api, id);
  if (!flags.diff) return;
  console.log();
  await printPatch(await api.open('GET /proposals/:id/diff', { params: { id } }));
}

function describe(proposal: Answer<'GET /proposals/:id'>): string {
  const { id, title, state, path, owner, topic, head, missing, refusal, provenance, override } = proposal;
  const facts = fields({
    proposal: id,
    title,
    state,
    path,
    branch: proposal.branch,
    owner,
    topic,
    head,
    commits: proposal.commits.length,
    operation: proposal.operationId,
    'landed commit': proposal.landedCommit,
    overridden: override && `by ${override.by}: ${override.reason}`,
    'landed without': override?.waived.join('; '),
    provenance: provenance && [provenance.model, provenance.task, ...provenance.checks].join('; '),
  });
  const needs = state === 'blocked' ? ['It needs:', ...missingLines(missing)] : [];
  const next = refusal
    ? refusalLines(refusal)
    : state === 'blocked'
      ? []
      : [proposal.reason, proposal.hint ?? []].flat();
  const parts = [
    [facts],
    proposal.warnings,
    stackLines(proposal),
    reviewLines(proposal),
    checkLines(proposal),
    needs,
    next,
  ];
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
