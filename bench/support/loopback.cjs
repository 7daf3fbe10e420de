// Preloaded into the peer, which would otherwise listen on every interface.

const { Server } = require("node:net");

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port.port ?? port, "127.0.0.1", ...rest.filter((each) => typeof each === "function"));
};
