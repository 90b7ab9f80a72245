import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { links } from '../data/address';
import { api, useRead } from '../data/api';
import { Icon } from '../ui/Icon';
import { RunIcon, type Run } from '../ui/standing';
import { Loaded } from '../ui/states';
import { counted, Plain, short, Who } from '../ui/text';
import { Markdown } from '../viewers/Markdown';
import type { Detail } from './reading';

const MOST_COMMITS = 20;

function Messages({ proposal: { id, head, title, commits } }: { proposal: Detail }): ReactNode {
  const request = { params: { id }, query: { limit: MOST_COMMITS } };
  const query = useRead(['commits', id, head], () => api.call('GET /proposals/:id/commits', request), {
    fixed: true,
    keepLast: true,
  });
  return (
    <Loaded query={query}>
      {({ items }) => (
        <>
          {items.map(({ id, subject, message }) => {
            const body = message.replace(/^[^]*?(\n\n|$)/, '').trim();
            const isAlone = items.length === 1 && subject === title;
            return (
              <div key={id}>
                {!isAlone && (
                  <h3>
                    <code className="muted">{short(id)}</code> <Plain text={subject} />
                  </h3>
                )}
                {body ? <Markdown text={body} /> : isAlone && <p className="muted">Its commit message says no more.</p>}
              </div>
            );
          })}
          {commits.length > MOST_COMMITS && (
            <p className="muted">And {counted(commits.length - MOST_COMMITS, 'more commit')}.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

function Fact({ name, children }: { name: string; children: ReactNode[] }): ReactNode {
  return (
    children.length > 0 && (
      <div className="fact">
        <dt className="muted">{name}</dt>
        <dd>{children}</dd>
      </div>
    )
  );
}

/** Why the change was made, and who and what have judged it. */
export function Overview({ proposal, runs }: { proposal: Detail; runs: Run[] }): ReactNode {
  const { id, head, reviews, checks, stack, provenance } = proposal;
  const lastReviews = new Map(reviews.map((review) => [review.reviewer, review]));
  const results = new Map<string, Run['state']>([
    ...checks.map(({ name, path, passed }) => [`${name} in ${path}`, passed ? 'passed' : 'failed'] as const),
    ...runs.toReversed().map(({ check, path, state }) => [`${check} in ${path}`, state] as const),
  ]);
  return (
    <div className="overview card">
      <section className="messages stack" aria-label="Commit messages" tabIndex={0}>
        <Messages proposal={proposal} />
      </section>
      <dl>
        <Fact name="Reviews">
          {[...lastReviews.values()].map(({ reviewer, decision, hold, ...review }) => (
            <div key={reviewer}>
              <Icon
                name={decision === 'approve' ? 'passed' : 'failed'}
                className={decision === 'approve' ? 'good' : 'bad'}
              />{' '}
              <Who name={reviewer} /> {decision === 'approve' ? 'approved' : hold ? 'held' : 'objected to'}{' '}
              {review.head === head ? 'this' : 'an earlier'} revision
            </div>
          ))}
        </Fact>
        <Fact name="Checks">
          {[...results].map(([name, state]) => (
            <div key={name}>
              <RunIcon state={state} /> <Plain text={name} /> <span className="muted">{state}</span>
            </div>
          ))}
        </Fact>
        <Fact name="Stack">
          {stack.map((one) => (
            <div key={one.id} className="clip">
              <Icon name={one.state === 'integrated' ? 'passed' : 'commit'} className="muted" />{' '}
              {one.id === id ? (
                <strong>#{id}, this one</strong>
              ) : (
                <Link href={links.proposal(one.id)}>
                  #{one.id} <Plain text={one.title} />
                </Link>
              )}
            </div>
          ))}
        </Fact>
        {provenance && (
          <>
            <Fact name="Model">{[<Plain key="model" text={provenance.model} />]}</Fact>
            <Fact name="Task">{[<Plain key="task" text={provenance.task} />]}</Fact>
            <Fact name="Says it ran">
              {provenance.checks.map((check, index) => (
                <div key={index}>
                  <code>
                    <Plain text={check} />
                  </code>
                </div>
              ))}
            </Fact>
          </>
        )}
      </dl>
    </div>
  );
}
