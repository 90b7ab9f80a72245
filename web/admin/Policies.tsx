import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { links, useParam } from '../data/address';
import { useApi } from '../data/api';
import { namesOf, pathOf } from '../data/paths';
import { Panel } from '../ui/Panel';
import { PolicyRules } from '../ui/PolicyRules';
import { Empty, Loaded } from '../ui/states';
import { Ago, Plain } from '../ui/text';
import { PolicyEditor } from './PolicyEditor';

function PolicyList(): ReactNode {
  const [, navigate] = useLocation();
  const add = (
    <form className="row" action={(form) => navigate(links.policy(form.get('path') as string))}>
      <input name="path" required aria-label="Directory" placeholder="/services/api" />
      <button className="primary">New policy</button>
    </form>
  );
  const empty = (
    <Empty title="No directory has a policy" icon="folder">
      Whoever may push to a directory can land there.
    </Empty>
  );
  return (
    <Panel title="Policies" aside={add}>
      <Loaded query={useApi('GET /policies', {})} empty={empty}>
        {({ items }) =>
          items.map(({ path, document, version, author, createdAt }) => (
            <Link key={path} className="item top wrap" href={links.policy(path)}>
              <div className="grow">
                <strong>
                  <Plain text={path} />
                </strong>
                <PolicyRules document={document} />
              </div>
              <span className="small muted">
                Version {version} by {author}, <Ago time={createdAt} />
              </span>
            </Link>
          ))
        }
      </Loaded>
    </Panel>
  );
}

export function Policies(): ReactNode {
  const [path] = useParam('path');
  return path ? <PolicyEditor key={path} path={pathOf(namesOf(path.trim()))} /> : <PolicyList />;
}
