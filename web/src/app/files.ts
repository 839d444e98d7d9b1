// The files that the server knows, and uploads.

import { createElement, getElement } from "../dom";
import { formatNumber } from "../numbers";
import { ApiError, fetchLaunch, uploadFile } from "./api";
import { renderError } from "./messages";

export const launch = await fetchLaunch();

export const getFileName = (id: string) => launch.file_names[id]?.split(/[\\/]/).at(-1) ?? "unknown file";

/** Uploads `files`, and calls `onUpload` with their ids. Progress and errors are shown at the top of the page. */
export async function uploadFiles(files: File[], onUpload: (ids: string[]) => void): Promise<void> {
  const banner = getElement("#banner");
  try {
    const ids = [];
    for (const file of files) {
      const limitText = `${formatNumber(launch.max_upload_bytes / 1e9)} GB`;
      if (file.size > launch.max_upload_bytes)
        throw new ApiError({
          message: `${file.name} is over the limit of ${limitText}. Name it after basketry ui instead.`,
        });
      banner.replaceChildren(createElement("p", { class: "notice" }, `Opening ${file.name}…`));
      ids.push(await uploadFile(file));
      launch.file_names[ids.at(-1)!] = file.name;
    }
    banner.replaceChildren();
    if (ids.length > 0) onUpload(ids);
  } catch (error) {
    banner.replaceChildren(renderError(error));
  }
}

export function createFilePicker(
  label: string,
  allowsMultiple: boolean,
  onUpload: (ids: string[]) => void,
): HTMLElement {
  const input = createElement("input", { type: "file" });
  input.multiple = allowsMultiple;
  input.onchange = async () => {
    await uploadFiles([...input.files!], onUpload);
    input.value = "";
  };
  return createElement("label", { class: "file-picker" }, label, input);
}
