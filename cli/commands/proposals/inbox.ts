import { Option, type Command } from 'commander';
import type { Answer, Query } from '../../../client';
import { isAuthorsTurn } from '../../../core/proposals/inbox';
import { PROPOSAL_STATES } from '../../../core/proposals/rules';
import { EXIT } from '../../../core/refusal-codes';
import { briefDuration, oneLine } from '../../../core/text';
import { clientCommand, connect, inSeconds, print, wholeNumber, type ClientFlags } from '../../client/command';
import { examples, table, withMore } from '../../client/format';
import type { ForOne } from './revisions';

type ListQuery = Query<'GET /proposals'>;
type ListFlags = ClientFlags &
  Omit<ListQuery, 'state'> & { state: ListQuery['state'] | 'all'; forMe?: true; mine?: true };
type Proposal = Answer<'GET /proposals/:id'>;

/** Short enough for a proxy that ends silent requests after a minute. */
const ONE_WAIT_SECONDS = 30;

export function addInboxCommands(proposal: Command, forOne: ForOne): void {
  clientCommand(proposal, 'list [path]', 'list the proposals at or below a directory, newest first')
    .addOption(
      new Option('--state <state>', 'only those in this state')
        .choices(['active', ...PROPOSAL_STATES, 'all'])
        .default('active'),
    )
    .option('--for-me', 'only those that your word would move on, oldest first')
    .addOption(new Option('--mine', 'only your own, oldest first').conflicts('owner'))
    .option('--owner <name>', "only this token's")
    .option('--limit <count>', 'how many to show', wholeNumber, 50)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('proposal list --for-me', 'proposal list /docs --state blocked'))
    .action(list);
  forOne('wait', 'wait until it lands (exit 0), needs its author (3), or is rejected or closed (4)', '--timeout 1h')
    .option('--timeout <time>', 'give up after this long, such as 90s or 1h, and exit with 3', inSeconds)
    .action(wait);
}

async function list(path: string | undefined, flags: ListFlags): Promise<void> {
  const api = connect(flags);
  const { state, limit, cursor, forMe, mine } = flags;
  const whose = mine ? { owner: (await api.call('GET /me')).name, order: 'oldest' as const } : { owner: flags.owner };
  const waitingFor = forMe && ('me' as const);
  const query = { path, state: state === 'all' ? undefined : state, ...whose, waitingFor, limit, cursor };
  const page = await api.call('GET /proposals', { query });
  const listing = table(page.items, {
    id: (item) => item.id,
    state: (item) => item.state,
    needs: (item) => item.refusal?.code ?? ([...new Set(item.missing.map(({ kind }) => kind))].join(', ') || undefined),
    owner: (item) => item.owner,
    path: (item) => item.path,
    ...((forMe ?? mine) && { age: (item) => briefDuration(item.ageSeconds ?? 0) }),
    title: (item) => item.title,
  });
  print(flags, page, () => withMore(page, listing));
}

function isWaitOver(proposal: Proposal): boolean {
  const { state, head, reviews } = proposal;
  const objections = reviews.filter((one) => one.decision === 'request-changes' && one.head === head && !one.liftedBy);
  const objectors = objections.map(({ reviewer }) => reviewer);
  return state === 'integrated' || state === 'closed' || isAuthorsTurn({ ...proposal, objectors });
}

async function wait(id: number, flags: ClientFlags & { timeout?: number }): Promise<void> {
  const api = connect(flags);
  const giveUpAt = Date.now() + (flags.timeout ?? Infinity) * 1000;
  let proposal = await api.call('GET /proposals/:id', { params: { id } });
  for (let said = ''; !isWaitOver(proposal) && Date.now() < giveUpAt;) {
    const { state, revision, reason } = proposal;
    if (reason !== said && !flags.json) console.error(oneLine((said = reason)));
    const waitSeconds = Math.max(0, Math.min(ONE_WAIT_SECONDS, (giveUpAt - Date.now()) / 1000));
    proposal = await api.call('GET /proposals/:id', { params: { id }, query: { waitSeconds, state, revision } });
  }
  const { state, reason } = proposal;
  const more = state === 'integrated' ? '' : `\nTo see what it needs: trunkline proposal show ${id}`;
  print(flags, proposal, () => `Proposal ${id} is ${state}. ${oneLine(reason)}${more}`);
  if (state !== 'integrated')
    process.exitCode = state === 'rejected' || state === 'closed' ? EXIT.refused : EXIT.blocked;
}
