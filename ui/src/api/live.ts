import { useEffect, useState, useSyncExternalStore } from "react";
import { http, refresh } from "./client";

/** A storm of findings refreshes the page this often, and a lost stream is tried again as soon. */
const PAUSE = 1500;

function onVisibility(changed: () => void) {
  document.addEventListener("visibilitychange", changed);
  return () => document.removeEventListener("visibilitychange", changed);
}

/** Refreshes findings as the server raises them. Returns whether the stream is connected. */
export function useLiveFindings(): boolean {
  const [connected, setConnected] = useState(false);
  // A browser allows a server six connections, which background tabs must not use up.
  const visible = useSyncExternalStore(onVisibility, () => !document.hidden);
  useEffect(() => {
    if (!visible) return;
    const controller = new AbortController();
    const { signal } = controller;
    let stale = false;
    const timer = setInterval(() => {
      if (stale) void refresh("/api/v1/findings");
      stale = false;
    }, PAUSE);

    // EventSource cannot send the project's header. That an event came is all that matters here.
    const listen = async () => {
      const { data } = await http.GET("/api/v1/findings/stream", { parseAs: "stream", signal });
      const reader = data?.pipeThrough(new TextDecoderStream()).getReader();
      setConnected(true);
      for (let read; (read = await reader?.read()) && !read.done;)
        stale ||= read.value.includes("{");
    };
    void (async () => {
      while (!signal.aborted) {
        await listen().catch(() => undefined);
        if (signal.aborted) return;
        setConnected(false);
        await new Promise((resume) => setTimeout(resume, PAUSE));
        stale = true;
      }
    })();
    return () => {
      controller.abort();
      clearInterval(timer);
    };
  }, [visible]);
  return connected;
}
