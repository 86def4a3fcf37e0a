// Writes each dashboard to UID.json in the current folder.
import { writeFileSync } from 'node:fs';

import { fleet } from './fleet.js';
import { job } from './job.js';
import { node } from './node.js';

for (const builder of [fleet, node, job]) {
  const built = builder.build();
  built.panels?.forEach((panel, index) => (panel.id = index + 1));
  // The builder's default would hide the links in a menu.
  built.links?.forEach((link) => delete link.placement);
  writeFileSync(`${built.uid}.json`, JSON.stringify(built, null, 2) + '\n');
}
