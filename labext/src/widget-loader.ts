/** The widget's code comes as bytes, which the kernel need not encode and sign for every cell. */
import type { Render } from "@anywidget/types";

const render: Render = async (context) => {
  const url = URL.createObjectURL(
    new Blob([context.model.get("code")], { type: "text/javascript" }),
  );
  try {
    return (await import(url)).default.render(context);
  } finally {
    URL.revokeObjectURL(url);
  }
};

export default { render };
