// @ts-check
// Loaded into every Node process under `ghpace exec --intercept`.
"use strict";

/** @typedef {{ host: string, port: number }} Server */
/** @typedef {import("tls").ConnectionOptions} Options */

/**
 * Sends TLS connections for `servers` to `relay`. fetch, https and every agent end in `tls.connect`.
 * The certificate is still checked, against the name that the client asked for.
 * @param {Server[]} servers
 * @param {Server} relay
 * @returns {void}
 */
function redirect(servers, relay) {
  const tls = require("tls");
  const connect = tls.connect;
  /** @type {(options: Options, ...rest: any[]) => import("tls").TLSSocket} */
  const redirected = (options, ...rest) => {
    const host = String(options?.host).toLowerCase().replace(/\.$/, "");
    const port = Number(options?.port);
    // A client that brings a socket has been through the proxy already.
    if (!servers.some((it) => it.host === host && it.port === port) || options.socket || options.path) {
      return connect(options, ...rest);
    }
    const check = options.checkServerIdentity ?? tls.checkServerIdentity;
    return connect({ ...options, ...relay, checkServerIdentity: (_, given) => check(host, given) }, ...rest);
  };
  Object.assign(tls, { connect: redirected });
  require("module").syncBuiltinESMExports();
}
