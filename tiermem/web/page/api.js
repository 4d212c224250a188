// The address, which holds what is shown so that Back and Reload work, and calls to the API.

const encoded = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Whose memory it is, and which project, stay as they are unless a link says otherwise.
function link(values) {
  const { agent, user, project } = route();
  return `#${encoded({ agent, user, project, ...values })}`;
}

const go = (values) => (location.hash = link(values));

// A bookmark has the token of an earlier run. The latest one that worked is kept in the browser.
let token = new URLSearchParams(location.search).get("token");

// The server's messages name memories by id, and end in what to type in a terminal.
function inPageWords(given) {
  const message = given
    .replace(/, as [0-9a-f]{8}\b/, "")
    .replace(/(^|[.?!] )[0-9a-f]{8}(?= )/g, "$1That memory")
    .replace(/(?<= )[0-9a-f]{8}(, [0-9a-f]{8})*(?=[ .,]|$)/g, (ids) => memories(ids.split(",").length));
  const sentences = message.split(/(?<=[.?!]) /).filter((sentence) => !/`|(^| )--\w/.test(sentence));
  return sentences.join(" ") || message.replaceAll("`", "");
}

class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function api(path, query = {}, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  for (const name of ["agent", "user"]) {
    if (route()[name]) headers[`Memory-${name}`] = encodeURIComponent(route()[name]);
  }
  const request = { method, headers, body: body && JSON.stringify(body) };
  const response = await fetch(`/api/${path}?${encoded(query)}`, request).catch(() => {
    throw new Failure("The server does not answer.", 0);
  });
  if (response.status === 401 && localStorage.token && `Bearer ${localStorage.token}` !== headers.Authorization) {
    token = localStorage.token;
    history.replaceState(null, "", `?token=${token}${location.hash}`);
    return api(path, query, method, body);
  }
  const result = await response.json().catch(() => ({ error: "The server could not do this." }));
  if (!response.ok) throw new Failure(inPageWords(result.error), response.status);
  result.notices.forEach((notice) => toast(inPageWords(notice)));
  return result;
}

const memoryPath = (id) => `memories/${encodeURIComponent(id)}`;

async function change(path, method, body) {
  const result = await api(path, {}, method, body);
  dispatchEvent(new Event("changed"));
  return result;
}
