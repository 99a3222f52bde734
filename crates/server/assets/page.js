// Live progress and uploads. Everything else on the page works without this.
"use strict";

const element = (id) => document.getElementById(id);

async function fetched(address, options) {
  const response = await fetch(address, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector("[role=alert]")?.textContent ?? response.statusText);
  return page;
}

const states = (list) => [...list.children].map((job) => job.id + job.dataset.status).join();

async function refresh() {
  const jobs = (await fetched("/jobs")).body;
  if (states(jobs) === states(element("jobs"))) {
    // Changed in place, so that a focused button keeps its focus.
    for (const job of jobs.querySelectorAll("li:has(progress)")) {
      element(job.id).querySelector("progress").value = job.querySelector("progress").value;
      element(job.id).querySelector("span").textContent = job.querySelector("span").textContent;
    }
    return;
  }
  element("jobs").replaceChildren(...jobs.children);
  const library = (await fetched(location.href)).getElementById("library");
  if (!element("library").contains(document.activeElement)) element("library").replaceWith(library);
}

async function keepFresh() {
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(keepFresh, 1000);
}

// fetch cannot report how much of a body it has sent.
function send(file) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/v1/videos?name=${encodeURIComponent(file.name)}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => {
      element("upload").textContent = `Uploading ${file.name}: ${Math.floor((100 * loaded) / total)} %`;
    };
    request.onloadend = () => {
      if (request.status === 200) resolve(request.response.video_id);
      else reject(new Error(request.response?.error?.message ?? "The upload was cut off, or is too large."));
    };
    request.send(file);
  });
}

async function add(files) {
  const outcomes = [];
  for (const file of files) {
    try {
      await fetched("/add", { method: "POST", body: new URLSearchParams({ video_id: await send(file) }) });
      outcomes.push(`Added ${file.name}.`);
    } catch (failure) {
      outcomes.push(`${file.name}: ${failure.message}`);
    }
  }
  element("upload").textContent = outcomes.join(" ");
  element("file").value = "";
}

element("file").addEventListener("change", ({ target }) => add([...target.files]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") add([...event.dataTransfer.files]);
  });
}
setTimeout(keepFresh, 300);
