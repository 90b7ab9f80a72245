// Apart from its caller, so that it is a script of its own, which loads after the page has been shown.
import { common, createLowlight } from 'lowlight';

export const grammars = createLowlight(common);
