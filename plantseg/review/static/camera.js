// Which part of the image is in view. A screen point is `origin + zoom × image point`.

const MARGIN = 14;
const MAX_ZOOM = 24;
const FRAMED = 0.75; // of the screen

export class Camera {
  zoom = 1;
  origin = [0, 0];
  screen = [1, 1];
  image = [1, 1];
  fitted = true;

  get fitZoom() {
    const [across, down] = this.screen.map((side, i) => (side - 2 * MARGIN) / this.image[i]);
    return Math.max(Math.min(across, down), 1e-6);
  }

  // Left, top, right and bottom, in the image's pixels.
  get window() {
    return [...this.toImage([0, 0]), ...this.toImage(this.screen)];
  }

  fit() {
    this.zoom = this.fitZoom;
    this.origin = this.screen.map((side, i) => (side - this.zoom * this.image[i]) / 2);
    this.fitted = true;
  }

  // Show some points, with a little of what is round them.
  frame(points) {
    const sides = [0, 1].map((i) => points.map((point) => point[i]));
    const [low, high] = [Math.min, Math.max].map((pick) => sides.map((values) => pick(...values)));
    const zooms = this.screen.map((side, i) => (FRAMED * side) / (high[i] - low[i]));
    this.zoom = Math.max(Math.min(...zooms, MAX_ZOOM), this.fitZoom);
    this.origin = this.screen.map((side, i) => (side - this.zoom * (low[i] + high[i])) / 2);
    this.pan([0, 0]);
  }

  zoomBy(factor, about = this.screen.map((side) => side / 2)) {
    const zoom = Math.min(this.zoom * factor, Math.max(MAX_ZOOM, this.fitZoom));
    if (zoom <= this.fitZoom) return this.fit();
    const held = this.toImage(about);
    this.zoom = zoom;
    this.origin = about.map((value, i) => value - zoom * held[i]);
    this.pan([0, 0]);
  }

  // The middle of the screen stays over the image.
  pan(shift) {
    this.origin = this.origin.map((value, i) => {
      const middle = this.screen[i] / 2;
      return Math.min(Math.max(value + shift[i], middle - this.zoom * this.image[i]), middle);
    });
    this.fitted = false;
  }

  toImage(point) {
    return point.map((value, i) => (value - this.origin[i]) / this.zoom);
  }

  toScreen(point) {
    return point.map((value, i) => this.origin[i] + this.zoom * value);
  }
}
