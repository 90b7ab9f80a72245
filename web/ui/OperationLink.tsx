import type { ReactNode } from 'react';
import { useApi } from '../data/api';

/** An operation's id, which leads to its workflow in the Temporal UI if the server knows where that is. */
export function OperationLink({ id }: { id: string }): ReactNode {
  const workflows = useApi('GET /site', {}, { fixed: true }).data?.workflowsUrl;
  if (!workflows) return <code>{id}</code>;
  return (
    <a
      href={`${workflows}/${encodeURIComponent(id)}`}
      target="_blank"
      rel="noreferrer"
      title="Its history in the Temporal UI"
    >
      <code>{id}</code>
    </a>
  );
}
