import { Component, type ReactNode } from "react";
import { Failure } from "../design/states";

/** Keeps the menu usable when a page fails, as it does if the server was upgraded under it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    return error ? <Failure error={error} retry={() => location.reload()} /> : this.props.children;
  }
}
