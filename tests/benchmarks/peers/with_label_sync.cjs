// Gives each repository the labels of a file, with github-label-sync, one after another as a shell loop would.
const { readFileSync } = require("node:fs");
const octonode = require("octonode");
const sync = require("github-label-sync");

// Its own option for another host speaks only HTTPS.
const { protocol, hostname, port } = new URL(process.env.GITHUB_API_URL);
const { client } = octonode;
octonode.client = (/** @type {string} */ token) => client(token, { protocol, hostname, port });

/** @param {string} file @param {string[]} repositories @returns {Promise<void>} */
async function main(file, ...repositories) {
  const labels = JSON.parse(readFileSync(file, "utf8"));
  for (const repo of repositories) {
    await sync({ accessToken: process.env.GH_TOKEN, repo, labels }).catch(console.error);
  }
}

main(...process.argv.slice(2));
