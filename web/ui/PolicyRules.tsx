import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { Badge, counted, Plain } from './text';

type Document = Item<'GET /policies'>['document'];

const DESCRIBED = ['approvals', 'requiredChecks', 'protectedPaths', 'deniedPaths'];

/** A policy in a few words for each rule. The rarer rules go by their field's name. */
export function PolicyRules({ document }: { document: Document }): ReactNode {
  const { approvals, requiredChecks = [], protectedPaths = [], deniedPaths = [] } = document;
  const from = approvals?.approvers ? ` from ${approvals.approvers.join(', ')}` : '';
  const rules = [
    approvals?.min && counted(approvals.min, 'approval') + from,
    approvals?.minForAgents && `${counted(approvals.minForAgents, 'approval')} for agents${from}`,
    ...requiredChecks.map(({ name }) => `passes ${name}`),
    ...protectedPaths.map(({ glob }) => `protects ${glob}`),
    ...deniedPaths.map((glob) => `denies ${glob}`),
    ...Object.entries(document).map(([field, value]) => value !== false && !DESCRIBED.includes(field) && field),
  ].filter((rule) => typeof rule === 'string');
  return (
    <span className="rules">
      {(rules.length > 0 ? rules : ['no rules']).map((rule, index) => (
        <Badge key={index}>
          <Plain text={rule} />
        </Badge>
      ))}
    </span>
  );
}
