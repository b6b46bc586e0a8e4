// Browsers refuse web workers on file:// pages, and the search runs in one. This stands in with a
// hidden frame. The theme fetches its own stand-in from a CDN unless it finds a file of this name.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(url) {
      super();
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const scope = document.body.appendChild(frame).contentWindow;
      scope.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      this.loaded = new Promise((resolve) => {
        const script = scope.document.createElement("script");
        scope.document.head.append(Object.assign(script, { src: url, onload: () => resolve(scope) }));
      });
    }

    postMessage(data) {
      this.loaded.then((scope) => scope.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
