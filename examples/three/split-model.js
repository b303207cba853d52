// @ts-check
// A model from `polybake bake --split` as a `THREE.LOD`.

import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

/**
 * @typedef {object} Manifest
 * @property {number} version
 * @property {{ center: [number, number, number], radius: number }} bounds
 * @property {{ file: string, maxPixels: number | null, triangles: number }[]} levels
 */

/**
 * Returns the distance from which on a sphere is at most `pixels` across.
 * @param {number} pixels
 * @param {number} radius
 * @param {THREE.PerspectiveCamera} camera
 * @param {number} height Of the drawing buffer, in physical pixels.
 * @returns {number}
 */
export function distanceAt(pixels, radius, camera, height) {
  const focal = height / 2 / Math.tan(THREE.MathUtils.degToRad(camera.fov / 2));
  return radius * Math.hypot(1, (2 * focal) / pixels);
}

/** Its origin is the centre of the model's sphere, since `THREE.LOD` measures from there. */
export class SplitModel extends THREE.LOD {
  /** @type {Manifest} */
  manifest = { version: 1, bounds: { center: [0, 0, 0], radius: 0 }, levels: [] };

  /**
   * Loads a manifest and its levels. Each level's object has its clips in `animations`.
   * @param {URL} url
   * @returns {Promise<SplitModel>}
   */
  static async load(url) {
    const [model, response] = [new SplitModel(), await fetch(url)];
    if (!response.ok) throw new Error(`${url}: ${response.status} ${response.statusText}`);
    model.manifest = await response.json();
    const { version, bounds, levels } = model.manifest;
    if (version !== 1) throw new Error(`${url} has version ${version}; this reads 1`);

    const loader = new GLTFLoader();
    const loads = levels.map(({ file }) => loader.loadAsync(new URL(encodeURIComponent(file), url).href));
    for (const [index, { scene, animations }] of (await Promise.all(loads)).entries()) {
      scene.position.fromArray(bounds.center).negate();
      scene.animations = animations;
      model.addLevel(scene, index);
    }
    return model;
  }

  /**
   * Turns the sizes into distances. Call it whenever the view's height, the lens or the scale changes.
   * @param {THREE.PerspectiveCamera} camera
   * @param {number} height Of the drawing buffer, in physical pixels.
   * @returns {void}
   */
  fit(camera, height) {
    const scale = Math.max(...this.getWorldScale(new THREE.Vector3()).toArray().map(Math.abs));
    const radius = scale * this.manifest.bounds.radius;
    for (const [index, { maxPixels }] of this.manifest.levels.entries()) {
      this.levels[index].distance = maxPixels === null ? 0 : distanceAt(maxPixels, radius, camera, height);
    }
  }
}
