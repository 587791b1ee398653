"""What each of HDRev-Diff's stages minimises, and what it shows in TensorBoard."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from synth.models.diffusion.histogram import match_histograms
from synth.models.diffusion.model import HDRevDiff, pad
from synth.models.losses import perceptual_loss
from synth.models.vgg import VGG16
from synth.training.plan import Batch

UNSTEERED = 0.1
"""The share of samples on which a new U-Net works alone, as guidance will ask it to."""


@dataclass(frozen=True)
class Losses:
    model: HDRevDiff
    structure: bool
    mse: float
    perceptual: float
    vgg: VGG16 | None

    def autoencoder(self, batch: Batch) -> dict[str, Tensor]:
        """The round trip's error, and how far each latent channel is from mean 0 and variance 1.

        A KL term in place of the second empties the latents of pictures as low in contrast as μ-law ones.
        """
        backbone, target = self.model.backbone, self._target(batch)
        latent = backbone.encode(target)
        deviation, mean = torch.std_mean(latent, (0, 2, 3))
        return {
            "l1": F.l1_loss(backbone.decode(latent), target),
            "moments": 0.01 * (mean.square() + (deviation - 1).square()).mean(),
        }

    def diffusion(self, batch: Batch) -> dict[str, Tensor]:
        """Equation 9: the error in the noise, or the velocity, at a uniformly drawn time."""
        model, scheduler = self.model, self.model.backbone.scheduler
        with torch.no_grad():
            clean = model.backbone.encode(self._target(batch))
        noise = torch.randn_like(clean)
        time = torch.randint(len(scheduler), (len(clean),), device=clean.device)
        dropped = 0.0 if model.config.backbone else UNSTEERED
        steered = torch.rand(len(clean), 1, 1, 1, device=clean.device) >= dropped
        embedding, _ = model.conditioning(*_inputs(batch))
        predicted = model.denoise(scheduler.add_noise(clean, noise, time), time, embedding, steered.mul)
        wanted = scheduler.get_velocity(clean, noise, time) if model.backbone.predicts_velocity else noise
        return {"mse": F.mse_loss(predicted.float(), wanted)}

    def refinement(self, batch: Batch) -> dict[str, Tensor]:
        """Equation 14, the structure loss, on a fresh sample from the whole sampler."""
        model, target = self.model, self._target(batch)
        with torch.no_grad():
            embedding, features = model.conditioning(*_inputs(batch))
            latent = model.sample(torch.randn(model.latent_shape(embedding), device=target.device), embedding)
            if self.structure:
                target = match_histograms(target, model.backbone.decode(latent).clamp(0, 1)).clamp(0, 1)
        refined = model.refine(latent, features)
        terms = {"mse": self.mse * F.mse_loss(refined, target)}
        if self.vgg is not None:
            terms["perceptual"] = self.perceptual * perceptual_loss(self.vgg, refined, target)
        return terms

    def round_trip(self, batch: Batch) -> Tensor:
        """Through the VAE and back, then the target."""
        backbone, target = self.model.backbone, self._target(batch)[-1:]
        return torch.cat([backbone.decode(backbone.encode(target)), target])

    def generated(self, batch: Batch) -> Tensor:
        """LDR, output, target."""
        ldr, voxel = (images[-1:] for images in _inputs(batch))
        return torch.cat([ldr, self.model.generate(ldr, voxel), self._target(batch)[-1:]])

    def _target(self, batch: Batch) -> Tensor:
        return pad(self.model.picture(batch["hdr"].flatten(0, 1)))


def _inputs(batch: Batch) -> tuple[Tensor, Tensor]:
    return pad(batch["ldr"].flatten(0, 1)), pad(batch["voxel"].flatten(0, 1))
