import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { links } from '../data/address';
import { api } from '../data/api';
import { covers } from '../data/paths';
import { can, useMe, type Me } from '../data/session';
import { Confirm } from '../ui/Dialog';
import { Icon } from '../ui/Icon';
import { ProposalBadge, standingOf } from '../ui/standing';
import { Ago, Badge, Plain, short, Who } from '../ui/text';
import type { Detail } from './reading';

type Missing = Detail['missing'][number];

/** Who can supply it, where the server's message does not say. */
function giverOf({ kind, path, from, except = [], hold }: Missing, { owner }: Detail, me: Me): string {
  if (kind === 'approval' || kind === 'integrator') {
    const isNamed = from?.some((entry) => entry === me.name || me.groups.includes(entry.replace(/^@/, ''))) ?? true;
    const isWithin = me.paths.some((directory) => covers(directory, path));
    if (can(me, 'review') && isWithin && isNamed && !except.includes(me.name)) return ', which you can give';
    return from ? '' : ', which a reviewer there can give';
  }
  const isAuthors = ['provenance', 'fence', 'superseded'].includes(kind) || (kind === 'changes' && !hold);
  return isAuthors ? `, from ${owner === me.name ? 'you' : owner}` : '';
}

/** In one sentence, what it waits for and who can give that. */
function Status({ proposal }: { proposal: Detail }): ReactNode {
  const { state, missing, reason, hint, landedCommit, owner } = proposal;
  const me = useMe();
  const { tone, icon } = standingOf(proposal);
  const waits = missing.map((item) => item.message + giverOf(item, proposal, me));
  const sentence = state === 'blocked' && waits.length > 0 ? `It waits for ${waits.join('; and ')}.` : reason;
  return (
    <div className={`notice ${tone}`} role="status">
      <Icon name={icon} />
      <div className="grow">
        {state === 'integrated' && landedCommit ? (
          <p>
            It landed as{' '}
            <Link href={links.commit(landedCommit)}>
              <code>{short(landedCommit)}</code>
            </Link>
            .
          </p>
        ) : (
          <Plain text={sentence.replace(/\b([0-9a-f]{8})[0-9a-f]{32}\b/g, '$1')} />
        )}
        {hint && state === 'rejected' && (
          <details>
            <summary className="small muted">What {owner === me.name ? 'you' : owner} can do</summary>
            <pre>
              <Plain text={hint} />
            </pre>
          </details>
        )}
      </div>
    </div>
  );
}

function Actions({ proposal: { id, state, owner, operationId, missing } }: { proposal: Detail }): ReactNode {
  const me = useMe();
  const [, navigate] = useLocation();
  const params = { id };
  const revert = async (landing: string): Promise<void> =>
    navigate(links.proposal((await api.call('POST /operations/:id/revert', { params: { id: landing }, body: {} })).id));
  const held = missing.find(({ hold, reviewer }) => hold && reviewer === me.name);
  const lift = (): Promise<unknown> =>
    api.call('POST /proposals/:id/lift', { params: { id: held?.proposalId ?? id }, body: {} });
  if (state === 'integrated') {
    return (
      operationId &&
      can(me, 'push') && (
        <Confirm label="Revert" question={`Revert #${id}?`} action={() => revert(operationId)}>
          <p>This proposes undoing the whole landing. That lands at once, unless a policy asks for more.</p>
        </Confirm>
      )
    );
  }
  return (
    state !== 'closed' && (
      <>
        {held && <Confirm label="Lift hold" question="Lift your hold, without approving?" action={lift} />}
        {(owner === me.name || can(me, 'admin')) && (
          <Confirm
            label="Close"
            question={`Close #${id}?`}
            action={() => api.call('POST /proposals/:id/close', { params })}
          >
            <p>It will not land, and cannot be reopened.</p>
          </Confirm>
        )}
      </>
    )
  );
}

export function Heading({ proposal }: { proposal: Detail }): ReactNode {
  const { id, title, owner, path, branch, topic, createdAt } = proposal;
  return (
    <header className="stack">
      <div className="row">
        <h1 className="grow">
          <Plain text={title} /> <span className="muted number">#{id}</span>
        </h1>
        <Actions proposal={proposal} />
      </div>
      <div className="row wrap muted">
        <ProposalBadge proposal={proposal} />
        <Link href={links.inbox({ owner, state: 'active' })}>
          <Who name={owner} />
        </Link>
        to
        <Link href={links.code(path)}>
          <Plain text={path} />
        </Link>
        {branch && (
          <Badge tone="warn">
            branch <Plain text={branch} />
          </Badge>
        )}
        {topic && (
          <span>
            · <Plain text={topic} />
          </span>
        )}
        <Ago time={createdAt} />
      </div>
      <Status proposal={proposal} />
      {proposal.warnings.length > 0 && (
        <p className="notice warn">
          <Plain text={proposal.warnings.join(' ')} />
        </p>
      )}
    </header>
  );
}
