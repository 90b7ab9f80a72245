import './code-page.css';
import type { ReactNode } from 'react';
import { Link, useParams } from 'wouter';
import type { Answer } from '../../client';
import { links } from '../data/address';
import { api } from '../data/api';
import { usePaged } from '../data/paged';
import { OperationLink } from '../ui/OperationLink';
import { Empty, Loaded } from '../ui/states';
import { Ago, counted, Plain, short, useTitle, Who } from '../ui/text';
import { DiffView, SplitButton } from '../viewers/DiffView';
import { linkTo, usePlace, type Place } from './place';

function Summary({ shown, place }: { shown: Answer<'GET /commits/:id'>; place: Place }): ReactNode {
  const { commit, proposalId, operationId, requester } = shown;
  const body = commit.message.replace(/^.*?(\n\s*\n|$)/s, '').trim();
  return (
    <>
      <h1>
        <Plain text={commit.subject || 'No message'} />
      </h1>
      <div className="row wrap muted commit-facts">
        <span className="clip">
          <Who name={commit.author.name} />
        </span>
        <Ago time={commit.committer.date} />
        <code>{commit.id}</code>
        {commit.parents.map((parent) => (
          <Link key={parent} href={links.commit(parent, { path: place.path, proposal: place.proposal })}>
            Parent <code>{short(parent)}</code>
          </Link>
        ))}
        {proposalId && <Link href={links.proposal(proposalId)}>Proposal #{proposalId}</Link>}
        {operationId && (
          <span>
            Landed by {requester}: <OperationLink id={operationId} />
          </span>
        )}
      </div>
      {body && (
        <pre className="card padded">
          <Plain text={body} />
        </pre>
      )}
    </>
  );
}

export default function CommitPage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  const place = usePlace();
  const { path, proposal } = place;
  const [query, more] = usePaged(
    ['commit', id, place],
    (cursor) =>
      api.call('GET /commits/:id', { params: { id }, query: { path, proposal, cursor, patch: true, limit: 500 } }),
    { fixed: true },
  );
  useTitle(query.data?.commit.subject ?? 'Commit');
  const version = proposal ? { proposal } : { rev: id };
  return (
    <div className="page stack">
      <Loaded query={query}>
        {(shown) => (
          <>
            <Summary shown={shown} place={place} />
            <div className="row">
              <h2 className="grow">
                <Plain text={`${counted(shown.total, 'file')} changed${path === '/' ? '' : ` in ${path}`}`} />
              </h2>
              <Link href={linkTo({ path, ...version })}>Browse the code</Link>
              <SplitButton />
            </div>
            {shown.cut && <p className="notice warn">{shown.cut}</p>}
            {shown.total === 0 && <Empty title="This commit changes no file here" icon="commit" />}
            <DiffView
              files={shown.items}
              renderActions={(file) =>
                file.after && (
                  <Link className="small" href={linkTo({ path: file.path, ...version })}>
                    View
                  </Link>
                )
              }
            />
            {more}
          </>
        )}
      </Loaded>
    </div>
  );
}
