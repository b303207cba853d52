// @ts-check
// Shows one model at the size that the slider sets, and tells which level three.js has drawn.

import * as THREE from "three";
import { SplitModel, distanceAt } from "./split-model.js";

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const slider = /** @type {HTMLInputElement} */ (document.querySelector("input"));
const status = /** @type {HTMLOutputElement} */ (document.querySelector("output"));

const path = new URLSearchParams(location.search).get("model") ?? "models/barrel.lod.json";
const model = await SplitModel.load(new URL(path, location.href)).catch((/** @type {Error} */ error) => {
  status.value = error.message;
  throw error;
});
const mixers = model.levels.map(({ object }) => {
  const mixer = new THREE.AnimationMixer(object);
  if (object.animations.length > 0) mixer.clipAction(object.animations[0]).play();
  return mixer;
});

const sun = new THREE.DirectionalLight(0xffffff, 2.5);
sun.position.set(1, 2, 3);
const scene = new THREE.Scene().add(model, sun, new THREE.HemisphereLight(0xffffff, 0x445566, 1.5));
const renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
const camera = new THREE.PerspectiveCamera(30);

/** @returns {void} */
function resize() {
  renderer.setPixelRatio(devicePixelRatio);
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  model.fit(camera, canvas.height);
}

/**
 * @param {number} milliseconds
 * @returns {void}
 */
function draw(milliseconds) {
  const [pixels, { radius }] = [2 ** slider.valueAsNumber, model.manifest.bounds];
  const distance = distanceAt(pixels, radius, camera, canvas.height);
  camera.position.set(0.6, 0.5, 1).setLength(distance);
  camera.lookAt(model.position);
  [camera.near, camera.far] = [distance / 100, distance + 4 * radius];
  camera.updateProjectionMatrix();
  for (const mixer of mixers) mixer.setTime(milliseconds / 1000);
  renderer.render(scene, camera);

  const { file } = model.manifest.levels[model.getCurrentLevel()];
  status.value = `${Math.round(pixels)} px: ${file}, ${renderer.info.render.triangles} triangles`;
}

addEventListener("resize", resize);
resize();
renderer.setAnimationLoop(draw);
