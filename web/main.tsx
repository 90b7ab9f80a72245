import './ui/theme.css';
import './ui/controls.css';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { Router } from 'wouter';
import { queries } from './data/api';
import { signInByLink } from './data/session';
import { App } from './shell/App';

// A sign-in link that is pasted into an open tab changes only the fragment.
addEventListener('hashchange', () => location.hash.startsWith('#code=') && location.reload());

const linkError = await signInByLink();
createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router base="/-">
      <App linkError={linkError} />
    </Router>
  </QueryClientProvider>,
);
